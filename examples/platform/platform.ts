// What the platform does. A customer is a tenant, and a ticket is a task with the same id.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { eq } from "drizzle-orm";
import { fromDrizzle, type Hooks, type Moorline } from "moorline";
import { customers, type Database, tickets } from "./database.ts";

/** How many agents each plan may have at work. Further tickets wait their turn. */
const plans = { free: { running: 1 }, team: { running: 10 } };

/** Put a real agent here, such as `["claude-agent-acp"]`, and name its key in the run's `secrets`. */
const agent = [process.execPath, join(import.meta.dirname, "agent.ts")];

export interface Question {
  readonly customer: string;
  readonly runId: string;
  readonly approvalId: string;
  readonly title: string;
}

/** Has `ask` reach a person whenever an agent needs one. After a crash, it may be given a question twice. */
export function hooksFor(ask: (question: Question) => unknown): Hooks {
  return {
    onApproval: ({ runId, approvalId, title }, { tenant }) => ask({ customer: tenant, runId, approvalId, title }),
  };
}

export function createPlatform(moorline: Moorline, db: Database) {
  return {
    async signUp(plan: keyof typeof plans) {
      const customer = { id: randomUUID(), token: randomUUID() };
      // The limit comes first, so that no crash leaves a customer without one.
      await moorline.limits.set(plans[plan], { tenant: customer.id });
      await db.insert(customers).values(customer);
      return customer;
    },

    async customerWith(token: string) {
      const [customer] = await db.select().from(customers).where(eq(customers.token, token));
      return customer?.id;
    },

    /** One commit holds the ticket and its run, so there is never one without the other. */
    openTicket(tenant: string, title: string) {
      const id = randomUUID();
      return db.transaction(async (tx) => {
        await tx.insert(tickets).values({ id, customer: tenant, title });
        const { runId } = await moorline.runs.start(
          { taskId: id, command: agent, acp: { prompt: title, permissions: "ask" }, disposition: "destroy" },
          { tenant, transaction: fromDrizzle(tx) },
        );
        return { id, runId };
      });
    },

    /** What the agent says, from its first word until its run ends. */
    async output(tenant: string, runId: string, signal: AbortSignal) {
      // A stream fails only once it is read, which is too late for a 404.
      await moorline.explain({ kind: "run", id: runId }, { tenant });
      return (async function* () {
        for await (const { text } of moorline.runs.followLog({ runId }, { tenant, signal })) yield Buffer.from(text);
      })();
    },

    /** Wakes the ticket's agent. CI repeats its webhooks, and the key makes a repeat harmless. */
    async buildEnded(ticketId: string, build: number, result: string) {
      const [ticket] = await db.select().from(tickets).where(eq(tickets.id, ticketId));
      if (ticket === undefined) return;
      await moorline.signals.send(
        { taskId: ticket.id, key: `build-${build}`, text: `Build ${build} ${result}.` },
        { tenant: ticket.customer },
      );
    },

    /** With the question's id, a late click cannot answer a later question. */
    async answer(tenant: string, runId: string, approvalId: string, approved: boolean) {
      await moorline.runs[approved ? "approve" : "deny"]({ runId, approvalId }, { tenant });
    },
  };
}

export type Platform = ReturnType<typeof createPlatform>;
