// The runner. A node starts it detached, in its state directory, with the identity that it is to work under.
import { rmSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import type { TurnIdentity } from "../../machines/run/runner.ts";
import { self } from "../../process/identity.ts";
import { installedProgram } from "../state/build.ts";
import { newToken } from "../state/credential.ts";
import { createOnce } from "../state/files.ts";
import { paths } from "../state/layout.ts";
import { takeSeat } from "../state/seats.ts";
import { Control } from "./control.ts";
import { Holder } from "./holder.ts";
import { here, Store } from "./store.ts";

// These pipes lead to the node that started us, which may be gone at any time.
for (const pipe of [process.stdout, process.stderr]) pipe.on("error", () => {});

const seat = { process: self(), program: installedProgram() };
const socket = paths.socket(here, seat.process);
createOnce(paths.token(here), newToken());
Store.create(JSON.parse(process.argv[2] ?? "") as TurnIdentity);

// Listening comes first, so that a runner with a seat can always be reached.
const control = await Control.listen(socket);
process.on("exit", () => rmSync(socket, { force: true }));
if (!takeSeat(here, seat)) process.exit(0);

const holder = new Holder(seat, new Store());
control.serve(holder);
process.on("SIGTERM", () => holder.close(null));
process.on("uncaughtException", (error) => holder.crash(error));
process.stdout.write("ready\n");

await holder.closed;
// Answers that are ready go out first.
await setImmediate();
process.exit(0);
