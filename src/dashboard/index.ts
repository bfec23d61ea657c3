import { once } from "node:events";
import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import { gunzipSync } from "node:zlib";
import type { AnyStateMachine } from "xstate";
import { browserFile, packed } from "../embedded/contents.ts";
import { machines } from "../kinds/machines.ts";
import { type Graph, graphOf } from "./chart/graph.ts";

const headers = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script-src", "style-src", "img-src", "connect-src"].map((directive) => `${directive} 'self'`),
    ...["base-uri", "form-action", "frame-ancestors"].map((directive) => `${directive} 'none'`),
  ].join("; "),
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

const mediaTypes: Readonly<Record<string, string>> = {
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".js": "text/javascript",
};

const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Moorline</title>
<link rel="icon" href="assets/icon.svg">
<link rel="stylesheet" href="assets/main.css">
<script type="module" src="assets/main.js"></script>
<noscript>Moorline's dashboard needs JavaScript.</noscript>
</html>
`;

function respond(body: string, mediaType: string): Response {
  return new Response(body, { headers: { ...headers, "content-type": `${mediaType}; charset=utf-8` } });
}

async function asset(name: string): Promise<Response | null> {
  const mediaType = mediaTypes[extname(name)];
  if (mediaType === undefined) return null;
  const text = await browserFile(name);
  return text === null ? null : respond(text, mediaType);
}

/** The layout library is large and synchronous, so it is loaded in a thread that ends, and never delays a claim. */
async function drawApart(graph: Graph): Promise<string> {
  const script = String(gunzipSync((await packed("chart")).gzipped));
  const [svg] = await once(new Worker(script, { eval: true, workerData: graph, execArgv: [] }), "message");
  return svg;
}

const drawings = new WeakMap<AnyStateMachine, Promise<string>>();

/** A machine's chart, which is drawn once. */
export async function chartResponse(machine: AnyStateMachine, isOwn: boolean): Promise<Response> {
  const drawing = drawings.get(machine) ?? drawApart(graphOf(machine, isOwn));
  drawings.set(machine, drawing);
  drawing.catch(() => drawings.delete(machine));
  return respond(await drawing, "image/svg+xml");
}

const builtInCharts = new Map(Object.entries(machines).map(([kind, machine]) => [`/charts/${kind}.svg`, machine]));

/** The dashboard's file at this path, counted from where it is mounted, or null if it has none. No entity data. */
export async function dashboardResponse(path: string): Promise<Response | null> {
  if (path === "/") return respond(page, "text/html");
  if (path.startsWith("/assets/")) return asset(path.slice("/assets/".length));
  const machine = builtInCharts.get(path);
  return machine === undefined ? null : chartResponse(machine, false);
}
