import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import * as ConfigProvider from "effect/ConfigProvider";
import * as Effect from "effect/Effect";
import { afterEach, expect, test, vi } from "vitest";
import { telemetry } from "../../src/cli/serve/telemetry.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

test.for([
  { general: undefined, traces: undefined, sent: "x-protobuf", warning: null },
  { general: "http/json", traces: "", sent: "json", warning: null },
  { general: "http/json", traces: "http/protobuf", sent: "x-protobuf", warning: null },
  { general: "grpc", traces: "http/json", sent: "json", warning: null },
  { general: "grpc", traces: undefined, sent: "x-protobuf", warning: "OTEL_EXPORTER_OTLP_PROTOCOL is grpc" },
  { general: "http/json", traces: "grpc", sent: "x-protobuf", warning: "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL is grpc" },
])("the protocol $general, and $traces for traces, sends $sent", async ({ general, traces, sent, warning }) => {
  const received: string[] = [];
  await using collector = createServer((request, response) => {
    received.push(`${request.url} ${request.headers["content-type"]}`);
    request.resume().on("end", () => response.end());
  }).listen(0, "127.0.0.1");
  await once(collector, "listening");
  vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", `http://127.0.0.1:${(collector.address() as AddressInfo).port}`);
  vi.stubEnv("OTEL_EXPORTER_OTLP_PROTOCOL", general);
  vi.stubEnv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", traces);
  // The exporter waits only this long for its last batch.
  vi.stubEnv("OTEL_EXPORTER_OTLP_TIMEOUT", "120000");
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});

  await Effect.void.pipe(
    Effect.withSpan("work"),
    Effect.provide(telemetry(true)),
    // The default provider reads the environment only once.
    Effect.provide(ConfigProvider.layer(ConfigProvider.fromEnv())),
    Effect.runPromise,
  );
  expect(received).toEqual([`/v1/traces application/${sent}`]);
  expect(logged.mock.calls).toEqual(warning === null ? [] : [[expect.stringContaining(warning)]]);
});
