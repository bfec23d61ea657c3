/** What is wrong with a disk, as far as a person can put it right. */
export type DiskFault = "disk_full" | "read_only";

const diskFaults = new Map<unknown, DiskFault>([
  ["ENOSPC", "disk_full"],
  ["EDQUOT", "disk_full"],
  ["EROFS", "read_only"],
  ["EACCES", "read_only"],
  ["EPERM", "read_only"],
]);

/** A property of whatever was thrown. Anything can be thrown, even an object whose getters throw. */
export function propertyOf(thrown: unknown, name: string): unknown {
  try {
    return (thrown as Record<string, unknown>)[name];
  } catch {
    return undefined;
  }
}

/** The fault that a file system's error stands for. One with no `path` and no write behind it may be a socket's. */
export function diskFaultOf(thrown: unknown): DiskFault | null {
  const fault = diskFaults.get(propertyOf(thrown, "code")) ?? null;
  const isAboutFile = propertyOf(thrown, "path") !== undefined || propertyOf(thrown, "code") === "EROFS";
  return fault === "read_only" && !isAboutFile ? null : fault;
}

const isWord = (value: unknown): value is string | number =>
  typeof value === "number" || (typeof value === "string" && /^[\w.-]{1,40}$/.test(value));

/** An error's class and code, which may be logged. Its message may not: it can quote a key or a URL with a password. */
export function classAndCode(thrown: unknown): { readonly errorClass: string; readonly errorCode?: string } {
  const name = propertyOf(propertyOf(thrown, "constructor"), "name");
  const codes = [thrown, propertyOf(thrown, "cause")].flatMap((error) =>
    ["code", "statusCode", "status"].map((key) => propertyOf(error, key)),
  );
  const code = codes.find(isWord);
  return { errorClass: isWord(name) ? String(name) : typeof thrown, ...(code ? { errorCode: String(code) } : {}) };
}

/** The first line of what one of our own defects, or the host's hook, says, without whatever Postgres cannot store. */
export function firstLineOf(thrown: unknown): string {
  const said = typeof thrown === "string" ? thrown : propertyOf(thrown, "message");
  const [line = ""] = (typeof said === "string" ? said : classAndCode(thrown).errorClass).split("\n");
  return line.slice(0, 300).replaceAll("\0", "").toWellFormed();
}
