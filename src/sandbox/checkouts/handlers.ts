import { propertyOf } from "../../causes.ts";
import type { WorkspaceFailureReason } from "../../machines/workspace/failure.ts";
import type { Handlers } from "../calls.ts";
import type { Answer, CheckoutCalls } from "./checkouts.ts";

/** Git's provider is large, and most porters never need it. */
const inside = () => import("./inside.ts");

async function answered<A>(work: Promise<A>): Promise<Answer<A>> {
  try {
    return { answer: await work };
  } catch (error) {
    const failure = propertyOf(error, "workspaceFailureReason");
    if (failure === undefined) throw error;
    return { failure: failure as WorkspaceFailureReason };
  }
}

const dated = <Request extends { leftMs: number }>({ leftMs, ...request }: Request) => ({
  ...request,
  deadline: Date.now() + leftMs,
});

/** What a porter does with checkouts. */
export const checkoutHandlers: Handlers<CheckoutCalls> = {
  "checkouts.find": async ({ request }, context) => answered((await inside()).find(dated(request), context)),
  "checkouts.make": async ({ request, saved }, context) =>
    answered((await inside()).make(dated(request), saved, context)),
  "checkouts.save": async ({ request, ...rest }, context) =>
    answered((await inside()).save(dated(request), rest, context)),
};
