import pg from "pg";

const { escapeLiteral: literal } = pg;

const tables = ["entities", "journal", "payloads", "schedule"];

/**
 * Copies the rows that real commands wrote for one task, `count` times. `names` maps text in them to the SQL that
 * replaces it in copy `n`. Runs get ids that rise and leases get scattered ones, as real ones do.
 */
export async function cloneTask(
  pool: pg.Pool,
  taskId: string,
  count: number,
  names: Record<string, string>,
): Promise<void> {
  const { rows: originals } = await pool.query<{ kind: string; id: string }>(
    `select kind, id from moorline.entities where id = $1 or task = $1
      or (kind = 'lease' and snapshot#>>'{context,holder,run}' in (select id from moorline.entities where task = $1))`,
    [taskId],
  );
  const renames = Object.entries(names);
  for (const { kind, id } of originals) {
    if (kind === "run") renames.push([id, `${literal(id.slice(0, -8))} || lpad(to_hex(n), 8, '0')`]);
    if (kind === "lease") renames.push([id, `left('lease_' || md5(${literal(id)} || n), ${id.length})`]);
  }
  const renamed = (column: string) =>
    renames.reduce((text, [from], index) => `replace(${text}, ${literal(from)}, copy.name${index})`, `${column}::text`);

  const copy = async (table: string) => {
    const { fields } = await pool.query(`select * from moorline.${table} limit 0`);
    const columns = fields.map(({ name, dataTypeID }) => {
      if (dataTypeID === pg.types.builtins.JSON) return `${renamed(name)}::json`;
      if (dataTypeID === pg.types.builtins.JSONB) return `${renamed(name)}::jsonb`;
      return dataTypeID === pg.types.builtins.TEXT ? renamed(name) : name;
    });
    await pool.query(
      `with original as materialized (select * from moorline.${table} where id = any($1)),
        copy as materialized (
          select ${renames.map(([, to], index) => `${to} as name${index}`).join()} from generate_series(1, $2) n)
      insert into moorline.${table} select ${columns.join()} from copy, lateral (select *, copy.name0 from original offset 0) o`,
      [originals.map(({ id }) => id), count],
    );
  };
  await Promise.all(tables.map(copy));
}
