/** The dashboard's file at this path, counted from where it is mounted, or null if it has none. No entity data. */
export async function dashboardResponse(path: string): Promise<Response | null> {
  if (path !== "/") return null;
  return new Response("<!doctype html><title>Moorline</title>", {
    headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": "default-src 'none'" },
  });
}
