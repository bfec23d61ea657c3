// Starts a plugin, prints its worker's process id, and is killed.
import { pluginProvider } from "../../../src/providers/plugin/index.ts";
import { answer, connect } from "../../../src/testing/provider-trial.ts";
import { request } from "../requests.ts";

const command = [process.execPath, `${import.meta.dirname}/scripted.ts`];
const { provider } = await connect(() => pluginProvider({ name: "scripted", command }));
const { binding } = await answer(provider.prepare(request({ operationId: "answer" })));
process.stdout.write(binding, () => process.kill(process.pid, "SIGKILL"));
