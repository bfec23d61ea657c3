// Supervises from start-up, and not only from the first request.
export async function register() {
  if (process.env.NEXT_RUNTIME === "nodejs") await (await import("./moorline.js")).started();
}
