import { rmSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import type { TurnIdentity } from "../../machines/run/runner.ts";
import { orNull } from "../../process/errors.ts";
import { self } from "../../process/identity.ts";
import { newToken } from "../state/credential.ts";
import { createOnce } from "../state/files.ts";
import { paths } from "../state/layout.ts";
import { occupant } from "../state/presence.ts";
import { seats, takeSeat } from "../state/seats.ts";
import { Control } from "./control.ts";
import { Holder } from "./holder.ts";
import { ownProgram } from "./own.ts";
import { here, Store } from "./store.ts";
import { Warden } from "./warden.ts";

/** The runner. It is started detached, in its state directory, with the identity that it is to work under. */
export async function run(identity: TurnIdentity): Promise<void> {
  // These pipes lead to the node that started us, which may be gone at any time.
  for (const pipe of [process.stdout, process.stderr]) pipe.on("error", () => {});

  // Until the runner is ready, this is how its node learns what went wrong.
  let fail = (error: unknown): void => {
    process.stderr.write(String(error));
    process.exit(1);
  };
  process.on("uncaughtException", (error) => fail(error));

  const seat = { process: self(), program: ownProgram };
  const socket = paths.socket(here, seat.process);
  createOnce(paths.token(here), newToken());
  Store.create(identity);
  const earlier = seats(here).length;
  if (await occupant(here)) process.exit(0);

  // Both sockets come first, so that a runner with a seat can always be reached, and its silence means death.
  const warden = await Warden.start(seat.process);
  const control = await Control.listen(socket);
  process.on("exit", () => orNull(() => rmSync(socket)));
  if (!takeSeat(here, earlier, seat)) process.exit(0);

  const holder = new Holder(seat, new Store(), warden);
  control.serve(holder);
  process.on("SIGTERM", () => holder.close(null));
  fail = (error) => holder.crash(error);
  process.stdout.write("ready\n");

  await holder.closed;
  await warden.leave();
  // Answers that are ready go out first.
  await setImmediate();
  process.exit(0);
}
