import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Operation } from "../../actors/gateway.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import { MoorlineError, refusal } from "../../errors.ts";
import { exportLimits, storeLimits } from "../../limits.ts";
import { Id } from "../../machines/core/text.ts";
import { describeFailure } from "../../machines/workspace/failure.ts";
import { isInSandbox } from "../../machines/workspace/protocol.ts";
import { Saved } from "../../machines/workspace/saved.ts";
import { between } from "../../scalars.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { askProvider, whereElse } from "../workspace/looking.ts";

const { String: Text } = Schema;
const owner = { taskId: Text, workspaceId: Text };

/** `host` is the machine that has the checkout, or null if its provider reaches it from any. */
export const TaskPath = Schema.Struct({ ...owner, path: Text, host: Schema.NullOr(Text) });

/** `patch` applies to the commit `base`. With `truncated`, some of the change was left out. */
export const TaskDiff = Schema.Struct({ ...owner, base: Text, patch: Text, truncated: Schema.Boolean });

export const ReadExport = Schema.Struct({
  taskId: Id,
  /** The `nextOffset` of the last page. By default it is read from the start. */
  offset: Schema.optional(between(0, exportLimits.bytesMax)),
  /** The first page's `saved.digest`, with which a later page is refused if it would be of another export. */
  digest: Schema.optional(Id),
});

/** `data` is in base64. The last page has a `nextOffset` of `saved.bytes`. */
export const ExportPage = Schema.Struct({
  ...owner,
  repository: Text,
  saved: Saved,
  data: Text,
  nextOffset: Schema.Int,
});

/** The ways from a task to its work. They are refused as `unavailable` by a node on another machine than the checkout. */
export interface Checkouts {
  /** Where the task's checkout is. It asks no provider. */
  readonly path: Operation<typeof Id, typeof TaskPath.Type>;
  /** The checkout's whole change against its base, committed or not. It changes nothing, and a run may be at work. */
  readonly diff: Operation<typeof Id, typeof TaskDiff.Type>;
  /** A page of the latest export of a checkout that lives in sandboxes. `moorline fetch` makes a checkout of it. */
  readonly export: Operation<typeof ReadExport, typeof ExportPage.Type>;
}

export function makeCheckouts(tools: Toolbox): Checkouts {
  const { gateway, shelf, streams } = tools;
  const checkoutOf = Effect.fnUntraced(function* (taskId: string, reader: Reader) {
    const { binding } = (yield* read(reader, "task", taskId)).context;
    if (binding === null)
      return yield* refusal("not_found", `task ${taskId} has no checkout: no run of it has had a source`);
    const workspace = yield* read(reader, "workspace", binding.workspace);
    const { id, status, context } = workspace;
    const { storage } = context;
    const checkout = `the checkout of task ${taskId}`;
    if (status === "retired") return yield* refusal("not_found", `${checkout} was removed, and its source has changed`);
    if (status === "removed" || status === "removing")
      return yield* refusal("not_found", `${checkout} was removed; to bring it back, reopen ${id}`);
    if (storage === null || status === "reserved" || status === "restoring")
      return yield* refusal("busy", `${checkout} is not made yet; see workspace ${id}`);
    const elsewhere = whereElse(tools, workspace);
    if (elsewhere !== null) return yield* refusal("unavailable", `${checkout} ${elsewhere}`);
    return { workspace, workspaceId: id, context, storage };
  });

  const path = Effect.fnUntraced(function* (taskId: string, reader: Reader) {
    const { workspaceId, context, storage } = yield* checkoutOf(taskId, reader);
    if (isInSandbox(context))
      return yield* refusal(
        "unsupported",
        `the checkout of task ${taskId} lives in its runs' sandboxes; fetch it to have one here`,
      );
    if (storage.path === undefined)
      return yield* refusal("unsupported", `the provider ${context.place.provider} gives its checkouts no path`);
    return { taskId, workspaceId, path: storage.path, host: context.host };
  });

  const diff = Effect.fnUntraced(function* (taskId: string, reader: Reader) {
    const { workspace, workspaceId, context } = yield* checkoutOf(taskId, reader);
    const asked = askProvider(tools, reader.tenant, workspace, (provider, request) => provider.diff(request));
    const { base, patch, truncated } = yield* Effect.mapError(asked, (failure) => {
      if (typeof failure === "string") return refusal("unavailable", failure);
      return failure.reason === "unsupported_operation"
        ? refusal("unsupported", `the provider ${context.place.provider} cannot show a change`)
        : refusal("unavailable", describeFailure(failure));
    });
    return { taskId, workspaceId, base, patch, truncated };
  });

  const readExport = Effect.fnUntraced(function* (
    { taskId, offset = 0, digest }: typeof ReadExport.Type,
    reader: Reader,
  ) {
    const { tenant } = reader;
    const { workspaceId: id, context } = yield* checkoutOf(taskId, reader);
    if (!isInSandbox(context))
      return yield* refusal(
        "unsupported",
        `the checkout of task ${taskId} is in no sandbox, so it has no export; ask for its path`,
      );
    const saved = yield* Effect.tryPromise({
      try: () => shelf.latest({ tenant, workspace: id }),
      catch: (error) =>
        error instanceof MoorlineError ? error : refusal("unreadable", "the export's record is damaged"),
    });
    if (saved === null) return yield* refusal("busy", `no run of task ${taskId} has yet ended and been exported`);
    if ((digest ?? saved.digest) !== saved.digest)
      return yield* refusal("conflict", `task ${taskId} has been exported again meanwhile; start again`);
    const bytes = yield* streams.read(
      { tenant, kind: "workspace", id },
      saved.blob,
      offset,
      storeLimits.exportPageBytes,
    );
    const { repository } = context.place;
    return {
      taskId,
      workspaceId: id,
      repository,
      saved,
      data: bytes.toString("base64"),
      nextOffset: offset + bytes.length,
    };
  });

  return {
    path: gateway.query(Id, path),
    diff: gateway.query(Id, diff),
    export: gateway.query(ReadExport, readExport),
  };
}
