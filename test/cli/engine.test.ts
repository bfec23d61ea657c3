import { expect, test } from "vitest";
import { freshDatabase } from "../support/database.ts";
import { write } from "../support/git.ts";
import { openShell } from "./program.ts";

test("doctor says what to do about a container engine that is missing or down", async (context) => {
  // The mistyped context ends the search before it comes to this machine's own sockets.
  const engine = { DOCKER_HOST: "", DOCKER_CONFIG: "docker", DOCKER_CONTEXT: "mistyped" };
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase(), ...engine });
  write(shell.cwd, {
    "moorline.config.ts": `
      import { dockerDriver } from "moorline/drivers/docker";
      export default { drivers: [dockerDriver(), { ...dockerDriver({ socketPath: "absent.sock" }), name: "named" }] };`,
  });
  const { code, stdout } = await shell.run("moorline doctor");
  expect(code).toBe(1);
  expect(stdout).toMatch(/fail +driver docker +no container engine was found.*DOCKER_HOST or socketPath/);
  expect(stdout).toMatch(/fail +driver named +.*check that it is running/);
});
