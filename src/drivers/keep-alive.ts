/**
 * Makes a heartbeat's handler that calls `renew` at the first beat, and then about this often. One that fails is tried
 * again at the next beat. If a service's timer wins all the same, the connection is lost and `inspect` says why.
 */
export function keepAlive(everyMs: number, renew: () => Promise<void>): () => void {
  let dueAt = 0;
  return () => {
    const now = Date.now();
    if (now < dueAt) return;
    dueAt = Infinity;
    renew().then(
      () => (dueAt = now + everyMs),
      () => (dueAt = 0),
    );
  };
}
