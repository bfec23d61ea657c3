import type { Transaction } from "../sql/transaction.ts";
import { adapterOf, requireTransaction } from "./adapter.ts";

interface PrismaTransaction {
  $queryRawUnsafe(text: string, json: string): PromiseLike<unknown>;
  /** The client has this, and a transaction does not. */
  readonly $connect?: undefined;
}

interface PrismaError extends Error {
  readonly code?: string;
  readonly meta?: {
    readonly driverAdapterError?: { readonly cause: { originalCode?: string; originalMessage?: string } };
  };
}

/**
 * Prisma's own codes look like SQLSTATEs, and would make a deadlock a plain refusal. So Postgres's code and words are
 * brought to the front, and Prisma's error is kept out of the chain of causes.
 */
function unwrapped(error: PrismaError): Error {
  const driver = error.meta?.driverAdapterError?.cause;
  // Prisma's message quotes the call first, and gives the reason last.
  const message = driver?.originalMessage ?? error.message.trim().split("\n").at(-1);
  return Object.assign(new Error(message), { code: driver ? driver.originalCode : error.code, prismaError: error });
}

/** For Prisma 7: what `prisma.$transaction` passes to its callback. */
export function fromPrisma(tx: PrismaTransaction): Transaction {
  requireTransaction(
    typeof tx?.$queryRawUnsafe === "function" && tx.$connect === undefined,
    "give fromPrisma what prisma.$transaction passes to its callback",
  );
  return adapterOf(tx, async (text, json) => {
    try {
      return (await tx.$queryRawUnsafe(text, json)) as readonly object[];
    } catch (error) {
      throw error instanceof Error ? unwrapped(error) : error;
    }
  });
}
