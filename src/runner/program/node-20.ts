// What the program uses of later Nodes, for a sandbox that has 20.9.

Promise.withResolvers = <A>(): PromiseWithResolvers<A> => {
  const parts: Partial<PromiseWithResolvers<A>> = {};
  const promise = new Promise<A>((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return { ...parts, promise } as PromiseWithResolvers<A>;
};

// Node's own is collected, and never fires, if only an `AbortSignal.any` refers to it.
AbortSignal.timeout = (ms: number): AbortSignal => {
  const controller = new AbortController();
  setTimeout(() => controller.abort(new DOMException("The operation timed out.", "TimeoutError")), ms).unref();
  return controller.signal;
};
