import * as ConfigProvider from "effect/ConfigProvider";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import { version } from "../../http/version.ts";

const exporter = async (json: boolean) => {
  const [tracer, serialization, client] = await Promise.all([
    import("effect/observability/OtlpTracer"),
    import("effect/observability/OtlpSerialization"),
    import("effect/http/FetchHttpClient"),
  ]);
  const defaults = ConfigProvider.fromUnknown({ OTEL_TRACES_EXPORTER: "otlp", OTEL_SERVICE_NAME: "moorline" });
  return Layer.provide(tracer.layerFromConfig({ resource: { serviceVersion: version } }), [
    json ? serialization.layerJson : serialization.layerProtobuf,
    client.layer,
    ConfigProvider.layerAdd(defaults),
  ]);
};

/** Traces go out only where the standard OpenTelemetry variables name a collector. An empty one counts as unset. */
const traces = Effect.gen(function* () {
  const { env } = process;
  if (!env.OTEL_EXPORTER_OTLP_ENDPOINT && !env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) return Layer.empty;
  const variable = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL
    ? "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
    : "OTEL_EXPORTER_OTLP_PROTOCOL";
  const protocol = env[variable]?.trim().toLowerCase() || "http/protobuf";
  // Not a refusal: a cluster often sets these for every process, and runs matter more than their traces.
  if (protocol !== "http/protobuf" && protocol !== "http/json")
    yield* Effect.logWarning(
      `${variable} is ${protocol}, which Moorline does not speak, so traces are sent as http/protobuf; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to that, and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's HTTP address, usually on port 4318 at /v1/traces`,
    );
  return yield* Effect.promise(() => exporter(protocol === "http/json"));
});

/** Logs on standard error, one entry a line: JSON, or logfmt for a terminal. */
export function telemetry(json: boolean): Layer.Layer<never> {
  const format = json || !process.stderr.isTTY ? Logger.formatJson : Logger.formatLogFmt;
  return Layer.provideMerge(Layer.unwrap(traces), Logger.layer([Logger.withConsoleError(format), Logger.tracerLogger]));
}
