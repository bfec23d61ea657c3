import * as ConfigProvider from "effect/ConfigProvider";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import { version } from "../../http/version.ts";

/** Traces go out only where the standard OpenTelemetry variables name a collector. */
const traces = Effect.promise(async () => {
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL } = process.env;
  if (!OTEL_EXPORTER_OTLP_ENDPOINT && !OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) return Layer.empty;
  const [tracer, serialization, client] = await Promise.all([
    import("effect/observability/OtlpTracer"),
    import("effect/observability/OtlpSerialization"),
    import("effect/http/FetchHttpClient"),
  ]);
  const defaults = ConfigProvider.fromUnknown({ OTEL_TRACES_EXPORTER: "otlp", OTEL_SERVICE_NAME: "moorline" });
  return Layer.provide(tracer.layerFromConfig({ resource: { serviceVersion: version } }), [
    OTEL_EXPORTER_OTLP_PROTOCOL === "http/json" ? serialization.layerJson : serialization.layerProtobuf,
    client.layer,
    ConfigProvider.layerAdd(defaults),
  ]);
});

/** Logs on standard error, one entry a line: JSON, or logfmt for a terminal. */
export function telemetry(json: boolean): Layer.Layer<never> {
  const format = json || !process.stderr.isTTY ? Logger.formatJson : Logger.formatLogFmt;
  return Layer.provideMerge(Layer.unwrap(traces), Logger.layer([Logger.withConsoleError(format), Logger.tracerLogger]));
}
