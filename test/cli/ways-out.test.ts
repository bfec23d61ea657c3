import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Explanation, Status } from "../../src/index.ts";
import { endProcesses } from "../../src/process/end.ts";
import { expectRemoved, push, stuckWorkspace, withRemote, workspaceOf } from "./checkouts.ts";
import { eventually, expectRefusal, kill } from "./program.ts";

test("a checkout that was deleted is rebuilt from its branch, and only the next run is told", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.text(start(`echo kept > file && ${push}`));
  rmSync((await workspaceOf(shell)).path!, { recursive: true });
  const look = start("echo $(cat file) lost=$MOORLINE_STATE_LOST rebuilt=$MOORLINE_CHECKOUT_REBUILT");
  expect(await shell.text(look)).toContain("kept lost=1 rebuilt=1\n");
  expect(await shell.text(look)).toContain("kept lost= rebuilt=\n");
});

test("a run whose storage was deleted under it names the way to write its export off", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.run(start(`rm -rf ${shell.cwd}/.moorline/workspaces/*`));
  const { runs } = await shell.json<Explanation<"task">>("explain task t");
  const waitOf = async () => (await shell.json<Explanation<"run">>(`explain run ${runs[0]?.id}`)).wait;
  const [, lastResort = ""] = /"(moorline .*)"/.exec((await waitOf())?.reason ?? "") ?? [];
  expect(lastResort).toBe(`moorline discard run ${runs[0]?.id}`);
  await shell.text(lastResort);
  expect(await waitOf()).toBeNull();
});

test("retry says that it runs nothing again, and status shows the task as idle", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.run(start("exit 3"));
  const { runs } = await shell.json<Explanation<"task">>("explain task t");
  expectRefusal(await shell.run(`moorline retry run ${runs[0]?.id}`), 1, /does not run it again/);
  expect(await shell.text("moorline status")).toMatch(/Nothing is stuck\.\n\nIdle.*\n +task +t +sh -c 'exit 3'\n/);
});

test("a discard of what was seen spares a file that was written since", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.text(start("echo draft > notes"));
  await shell.text("moorline task t --status done");
  const { id, path, seen } = await stuckWorkspace(shell);
  writeFileSync(join(path!, "notes"), "the only copy");
  expectRefusal(await shell.run(`moorline discard workspace ${id} --seen ${seen}`), 1, /more than was shown/);
  expect(readFileSync(join(path!, "notes"), "utf8")).toBe("the only copy");

  await shell.text(`moorline discard workspace ${id} --seen ${(await workspaceOf(shell)).seen}`);
  await expectRemoved(shell, id);
  expect(existsSync(path!)).toBe(false);
  expect(await shell.text(`moorline discard workspace ${id} --write-off`)).toMatch(/^Nothing to do: /);
});

test("host retire ends the run of a machine that is gone, and its task goes on from what was pushed", async (context) => {
  const { shell, supervisor, start } = await withRemote(context);
  await shell.text(start(`echo pushed > file && ${push}`));
  const { host } = await workspaceOf(shell);
  const [run] = /run_\w+/.exec(await shell.text(start("echo lost > draft; echo begun; sleep 600", "")))!;
  await eventually(async () => expect(await shell.text(`moorline logs ${run}`)).toContain("begun"));
  await shell.serve("--data-dir next");
  const retire = `moorline --data-dir next host retire ${host}`;
  expectRefusal(await shell.run(retire), 1, /is alive/);

  await kill(supervisor, "SIGKILL");
  await endProcesses({ directory: join(shell.cwd, ".moorline") }, { graceMs: 0 });
  rmSync(join(shell.cwd, ".moorline"), { recursive: true });
  expect(await shell.text(retire)).toMatch(new RegExp(`run +${run} +it ends[^]*whatever was not pushed[^]*Retired`));
  expect(await shell.json(`--data-dir next explain run ${run}`)).toMatchObject({ reason: "host_retired", hold: null });
  expect(await shell.text(start("ls; echo rebuilt=$MOORLINE_CHECKOUT_REBUILT", "--wait --data-dir next"))).toMatch(
    /^file\nrebuilt=1$/m,
  );
  expect((await shell.json<Status>("--data-dir next status")).stuck).toEqual([]);
});
