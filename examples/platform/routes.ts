// The platform's HTTP API, as a function from a Request to a Response.
import { createHmac, timingSafeEqual } from "node:crypto";
import { type ErrorCode, type Handler, MoorlineError } from "moorline";
import { z } from "zod";
import type { Platform } from "./platform.ts";

const Ticket = z.object({ title: z.string() });
const Answer = z.object({ runId: z.string(), approvalId: z.string(), approved: z.boolean() });
const Build = z.object({ ticketId: z.uuid(), build: z.int(), result: z.enum(["passed", "failed"]) });

const statuses: Partial<Record<ErrorCode, number>> = {
  invalid_input: 400,
  not_found: 404,
  conflict: 409,
  not_accepted: 409,
};
const empty = (status: number) => new Response(null, { status });

export const sign = (secret: string, body: string): string => createHmac("sha256", secret).update(body).digest("hex");

export function routes(platform: Platform, webhookSecret: string): Handler {
  async function fromCi(request: Request): Promise<Response> {
    const body = await request.text();
    const given = Buffer.from(request.headers.get("x-signature") ?? "");
    const right = Buffer.from(sign(webhookSecret, body));
    if (given.length !== right.length || !timingSafeEqual(given, right)) return empty(401);
    const { ticketId, build, result } = Build.parse(JSON.parse(body));
    await platform.buildEnded(ticketId, build, result);
    return empty(204);
  }

  async function fromCustomer(request: Request, route: string, query: URLSearchParams): Promise<Response> {
    const customer = await platform.customerWith(request.headers.get("authorization")?.replace("Bearer ", "") ?? "");
    if (customer === undefined) return empty(401);
    switch (route) {
      case "POST /tickets": {
        const { title } = Ticket.parse(await request.json());
        return Response.json(await platform.openTicket(customer, title), { status: 201 });
      }
      case "GET /output":
        return new Response(await platform.output(customer, query.get("runId") ?? "", request.signal));
      case "POST /answers": {
        const { runId, approvalId, approved } = Answer.parse(await request.json());
        await platform.answer(customer, runId, approvalId, approved);
        return empty(204);
      }
      default:
        return empty(404);
    }
  }

  return async (request) => {
    const { pathname, searchParams } = new URL(request.url);
    const route = `${request.method} ${pathname}`;
    try {
      return await (route === "POST /webhooks/ci" ? fromCi(request) : fromCustomer(request, route, searchParams));
    } catch (error) {
      if (error instanceof z.ZodError || error instanceof SyntaxError) return empty(400);
      if (!(error instanceof MoorlineError)) throw error;
      return Response.json({ code: error.code }, { status: statuses[error.code] ?? (error.retryable ? 503 : 500) });
    }
  };
}
