import { to } from "../core/protocols.ts";
import type { Setup } from "../source/protocol.ts";
import { chart } from "./chart.ts";
import type { WorkspaceContext } from "./protocol.ts";
import { isInSandbox } from "./protocol.ts";

/** A repository's own checkout is its owner's to set up, and none is set up under a run that works in it. */
function owedSetup(
  { rules: { setup }, strategy, holders, arrivals }: WorkspaceContext,
  done: string | null,
): Setup | undefined {
  return strategy === "git_worktree" && setup?.command !== done && holders.length === arrivals.length
    ? setup
    : undefined;
}

/**
 * Lets the waiting runs in, or only the first if that must have it to itself. If the storage had to be rebuilt, each
 * task that had work in it hears so once.
 */
export const admit = (origin: "made" | "checked"): ReturnType<typeof chart.enqueueActions> =>
  chart.enqueueActions(({ context, event, enqueue }) => {
    if (event.type !== "prepare.done") return;
    const { storage, host } = event;
    const { arrivals, openTasks, writtenOff } = context;
    const wasRebuilt = storage.rebuiltAt !== undefined && storage.rebuiltAt !== context.storage?.rebuiltAt;
    const isLost = context.storage !== null && (writtenOff || wasRebuilt);
    const bereft = isLost ? openTasks : context.bereft;
    const isNew = origin === "made" || wasRebuilt;
    const setUpWith = isNew ? null : context.setUpWith;
    const home = isNew ? null : (context.home ?? null);
    // Whether a sandbox still has its checkout, and so its set-up, is for the run to find out.
    const inSandbox = isInSandbox(context) ? { home, isSetUp: setUpWith === context.rules.setup?.command } : undefined;
    const setup = inSandbox ? context.rules.setup : owedSetup(context, setUpWith);
    const isAlone = setup !== undefined || inSandbox !== undefined;
    const admitted = isAlone ? arrivals.slice(0, 1) : arrivals;
    const notes = isNew && storage.notes?.length ? storage.notes : undefined;
    const ready = {
      type: "workspace.ready",
      path: storage.path ?? null,
      host,
      ...(setup && { setup }),
      ...(notes && { notes }),
      ...(inSandbox && { inSandbox }),
    } as const;
    enqueue({
      type: "send",
      params: admitted.map(({ run, task }) =>
        to("run", run, isLost || bereft.includes(task) ? { ...ready, rebuilt: true } : ready),
      ),
    });
    enqueue.assign({
      storage,
      host,
      branch: storage.branch,
      ...(isNew && { branchSeen: storage.branch }),
      doubted: false,
      writtenOff: false,
      setUpWith,
      ...(inSandbox && { home }),
      sole: isAlone ? (admitted[0]?.run ?? null) : null,
      arrivals: arrivals.slice(admitted.length),
      bereft: bereft.filter((task) => !admitted.some((arrival) => arrival.task === task)),
    });
  });
