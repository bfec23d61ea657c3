import { existsSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type TestContext, test } from "vitest";
import { freshDatabase } from "../support/database.ts";
import { git, makeProject, sh, write } from "../support/git.ts";
import { eventually, expectRefusal, kill, openShell, type Shell, type Started } from "./program.ts";

const library = new URL("../../src/index.ts", import.meta.url).href;
const loadsOuterPackage = `node -e 'try { require("outer"); console.log("loaded") } catch { console.log("not found") }'`;

/** Someone at work in a repository that has an installed package and an edit that is not committed. */
class Developer {
  readonly shell: Shell;
  folder = "repository";

  constructor(context: TestContext, databaseUrl?: string) {
    this.shell = openShell(context, { MOORLINE_DATABASE_URL: databaseUrl });
    makeProject(this.shell.cwd);
    write(this.path(), { "a.txt": "my edit\n", "node_modules/outer/index.js": "" });
  }

  path(...names: string[]): string {
    return join(this.shell.cwd, this.folder, ...names);
  }

  /** Every line goes through `env`. */
  line(words: string): string {
    return `--chdir=${this.folder} ${words}`;
  }

  moorline(words: string): Promise<string> {
    return this.shell.text(this.line(`moorline ${words}`));
  }

  async serve(flags = "", variables = ""): Promise<Started> {
    const started = this.shell.start(this.line(`${variables} moorline serve --port 0 ${flags}`));
    await new Promise((resolve, reject) => {
      started.child.stdout?.once("data", resolve);
      void started.ended.then(({ stderr }) => reject(new Error(stderr)));
    });
    return started;
  }

  /** Git as a careless agent uses it. Each command may fail. */
  async strays(flags: string, first = "true"): Promise<void> {
    const script = `${first}; git reset --hard; git stash; git checkout -b strayed; git clean -fdx :/; true`;
    await this.moorline(`run --wait ${flags} -- sh -c '${script}'`);
    expect(readFileSync(this.path("a.txt"), "utf8")).toBe("my edit\n");
    expect(git(this.path(), "branch", "--list", "strayed")).toBe("");
  }

  tidies(): void {
    sh(this.path(), "git add --all; git stash --all; git clean -fdx; git clean -fdX");
    expect(git(this.path(), "log", "--all", "--name-only", "--format=")).not.toMatch(/identity|connection|note/);
  }
}

test.concurrent.for([
  { place: "the default directory", flag: "", dataDir: ".moorline", outer: "not found\n" },
  { place: "a named directory", flag: "--data-dir 'var/my [data]'", dataDir: "var/my [data]", outer: "loaded\n" },
])("$place and the repository around it keep out of each other", async ({ flag, dataDir, outer }, context) => {
  const dev = new Developer(context);
  const served = await dev.serve(flag, `GIT_DIR=${dev.path(".git")} GIT_WORK_TREE=${dev.path()}`);
  await dev.strays(`${flag} --task bare`);
  await dev.strays(`${flag} --task unlinked --repo .`, "rm .git");
  const kept = [`${flag} --task sandbox`, `${flag} --task checkout --repo .`];
  for (const flags of kept) {
    const script = `echo kept > note; ${loadsOuterPackage.replaceAll("'", `'\\''`)}`;
    expect(await dev.moorline(`run --wait ${flags} -- sh -c '${script}'`)).toBe(outer);
  }
  expect(served.output.stderr.includes("runs can load the packages in")).toBe(outer === "loaded\n");
  expect(git(dev.path(), "status", "--porcelain")).toBe("M a.txt");

  const identity = readFileSync(dev.path(dataDir, "identity.json"), "utf8");
  dev.tidies();
  await dev.moorline(`status ${flag}`);
  await kill(served, "SIGTERM");
  dev.tidies();
  await dev.serve(flag);
  expect(readFileSync(dev.path(dataDir, "identity.json"), "utf8")).toBe(identity);
  for (const flags of kept) expect(await dev.moorline(`run --wait ${flags} -- cat note`)).toBe("kept\n");
});

test.concurrent("a directory that holds work from before stays where it is, and is protected", async (context) => {
  const dev = new Developer(context, await freshDatabase());
  write(dev.path(".moorline"), { ".gitignore": "*\n", "sandboxes/old/note": "kept\n" });
  const served = await dev.serve();
  expect(served.output.stderr).toContain(`runs can load the packages in ${dev.path("node_modules")}`);
  await dev.strays("--task unlinked --repo .", "rm .git");
  dev.tidies();
  expect(readdirSync(dev.path(".moorline/sandboxes/old"))).toEqual(["note"]);
  expect(realpathSync(dev.path(".moorline/workspaces"))).toBe(dev.path(".moorline/workspaces"));
});

test.concurrent("in a directory with a tracked file, the work is protected and the rest is warned of", async (context) => {
  const dev = new Developer(context, await freshDatabase());
  sh(dev.path(), "mkdir data; touch data/.gitkeep; git add data; git commit -qm Data");
  const served = await dev.serve("--data-dir data");
  expect(served.output.stderr).toContain("git tracks files in");
  await dev.strays("--data-dir data --task unlinked --repo .", "rm .git");
  const sandbox = await dev.moorline("run --data-dir data --task t --wait -- sh -c 'touch note; pwd'");
  git(dev.path(), "clean", "-fdx");
  expect(readdirSync(sandbox.trim())).toEqual(["note"]);
});

test.concurrent("an embedded supervisor makes nothing until a run needs it, and then keeps git out", async (context) => {
  const dev = new Developer(context, await freshDatabase());
  write(dev.shell.cwd, {
    "host.mjs": `
      import { createMoorline } from "${library}";
      const moorline = await createMoorline({ databaseUrl: process.env.MOORLINE_DATABASE_URL });
      if (process.argv[2]) {
        const { runId } = await moorline.runs.start({ taskId: "t", command: ["sh", "-c", process.argv[2]] });
        await moorline.waitFor({ kind: "run", id: runId, status: "succeeded" });
        process.stdout.write((await moorline.runs.log({ runId })).text);
      }
      await moorline.close();`,
    "agent.sh": `git reset --hard 2>/dev/null; echo kept > note; ${loadsOuterPackage}`,
  });
  await dev.shell.text(dev.line("node ../host.mjs"));
  expect([dev.path(".moorline"), join(dev.shell.cwd, "state")].filter(existsSync)).toEqual([]);

  expect(await dev.shell.text(dev.line(`node ../host.mjs 'sh ${dev.shell.cwd}/agent.sh'`))).toBe("not found\n");
  expect(readFileSync(dev.path("a.txt"), "utf8")).toBe("my edit\n");
  dev.tidies();
  expect(sh(dev.path(), "cat .moorline/sandboxes/*/note")).toBe("kept");
});

test.concurrent("a sandbox that is kept for ever outlasts a rename and gc, and is reused", async (context) => {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  const first = await shell.serve("--data-dir before");
  const { url, token } = shell.connection("before");
  const lease = { driver: "local", policy: "reuse_by_workspace", keepStopped: "forever" };
  const started = await fetch(`${url}/api/runs/start`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ taskId: "t", leases: [lease], command: ["sh", "-c", "echo kept > note; pwd"] }),
  });
  const { runId } = (await started.json()) as { runId: string };
  const record = `${(await shell.text(`moorline logs ${runId} --follow --data-dir before`)).trim()}.json`;
  await kill(first, "SIGTERM");
  // Orphans are spared for their first hour.
  writeFileSync(record, JSON.stringify({ ...JSON.parse(readFileSync(record, "utf8")), createdAt: 1 }));

  sh(shell.cwd, "mv before after");
  await shell.serve("--data-dir after");
  expect(await shell.json("gc --data-dir after")).toMatchObject({ orphans: [] });
  const seen = await shell.text("moorline run --data-dir after --task t --wait -- sh -c 'cat note; pwd'");
  expect(seen).toMatch(`kept\n${shell.cwd}/after/sandboxes/`);
  expect(existsSync(join(shell.cwd, "before"))).toBe(false);
});

test.concurrent("work kept outside follows a move, is found without its links, and is not shared with a copy", async (context) => {
  const dev = new Developer(context, await freshDatabase());
  const { shell } = dev;
  const servesOnce = async (command: string) => {
    const served = await dev.serve();
    expect(await dev.moorline(`run --task t --wait -- sh -c '${command}'`)).toBe("kept\n");
    await kill(served, "SIGTERM");
  };
  await servesOnce("echo kept | tee note");
  sh(dev.path(), "rm .moorline/sandboxes");
  await servesOnce("cat note");

  sh(shell.cwd, "mv repository renamed");
  dev.folder = "renamed";
  await servesOnce("cat note");

  sh(shell.cwd, "cp -a renamed copy");
  expectRefusal(await shell.run("--chdir=copy moorline serve --port 0"), 1, /both link to the work in/);
  sh(shell.cwd, "mv state unmounted");
  expectRefusal(await shell.run(dev.line("moorline serve --port 0")), 1, /sandboxes links to .*, which is missing/);
  sh(shell.cwd, "mv unmounted state");
  await servesOnce("cat note");
});

test.concurrent.for([
  { fate: "moved", next: "true", flag: "--data-dir ../aside" },
  { fate: "deleted", next: "rm -r ../aside", flag: "" },
])("work kept outside is found again after the data directory is $fate under a supervisor", async (way, context) => {
  const dev = new Developer(context, await freshDatabase());
  write(dev.path(), { "moorline.config.ts": 'export default { host: "machine" };' });
  const [inSandbox, inCheckout] = ["--task s", `--task c --repo file://${dev.path()} --cooldown 0s`];
  const first = await dev.serve();
  for (const flags of [inSandbox, inCheckout]) await dev.moorline(`run --wait ${flags} -- sh -c 'echo kept > note'`);
  await kill(first, "SIGTERM");
  // From here on, the name of the folder outside cannot be worked out from the project's.
  sh(dev.shell.cwd, "mv repository renamed; ln -s renamed repository");
  dev.folder = "renamed";

  const second = await dev.serve();
  sh(dev.path(), "mv .moorline ../aside");
  await dev.moorline("task c --status done --data-dir ../aside");
  await eventually(async () => expect(await dev.moorline("status --data-dir ../aside")).toMatch(/retry workspace/));
  expect(existsSync(dev.path(".moorline"))).toBe(false);
  await kill(second, "SIGTERM");

  sh(dev.path(), way.next);
  await dev.serve(way.flag);
  for (const flags of [inSandbox, inCheckout])
    expect(await dev.moorline(`run --wait ${way.flag} ${flags} -- cat note`)).toBe("kept\n");
});

test.concurrent("work stays in the data directory if the state directory is on another file system", async (context) => {
  const dev = new Developer(context, await freshDatabase());
  sh(dev.shell.cwd, "mkdir state; mount -t tmpfs -o size=64k tmpfs state");
  context.onTestFinished(() => void sh(dev.shell.cwd, "umount --lazy state"));
  await dev.serve();
  expect(await dev.moorline("run --task t --wait -- pwd -P")).toMatch(dev.path(".moorline/sandboxes/"));
});
