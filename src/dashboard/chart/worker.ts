import { parentPort, workerData } from "node:worker_threads";
import { draw } from "./draw.ts";

void draw(workerData).then((svg) => parentPort?.postMessage(svg));
