import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import * as PrometheusMetrics from "effect/observability/PrometheusMetrics";
import * as Schema from "effect/Schema";
import { metrics } from "../actors/metrics.ts";
import * as inputs from "../api/inputs.ts";
import { Usage } from "../api/usage.ts";
import { Health, Retirement } from "../api/views.ts";
import { EraseTenant, Erasure, TenantNames } from "../kinds/erasure/commands.ts";
import { SetLimit, WhichLimit } from "../kinds/limit/inputs.ts";
import { sharingMetrics } from "../kinds/limit/metrics.ts";
import { LimitStanding, LimitTerms } from "../kinds/limit/standing.ts";
import { OnePool, PoolState, SetPool } from "../kinds/pool/commands.ts";
import { Done } from "./answers.ts";
import { command, Nothing, query, type Route, text } from "./route.ts";
import { UsageQuery, usageAsked } from "./usage.ts";

const Switch = Schema.Struct({
  /** Whether the setting applies. */
  on: Schema.Boolean,
});
const OneHook = Schema.Struct({
  /** The hook that no supervisor has any longer. */
  hook: inputs.DropHook,
});

const degraded = Metric.gauge("moorline_degraded", { description: "1 while this node's health is degraded" });
const drained = Metric.gauge("moorline_drained", { description: "1 while this node is drained" });
const actors = Metric.gauge("moorline_actors", { description: "Actors at work on this node" });

/** Reads no table, so scraping keeps an idle database idle. */
const scrape = Effect.fnUntraced(function* (health: Health) {
  yield* Metric.update(degraded, Number(health.status === "degraded"));
  yield* Metric.update(drained, Number(health.drained));
  yield* Metric.update(actors, health.actors);
  // Reading a metric registers it. Prometheus misses the first rise of one that was not there at zero.
  for (const metric of Object.values({ ...metrics, ...sharingMetrics })) yield* Metric.value<number, unknown>(metric);
  return yield* PrometheusMetrics.format();
});

/** What all tenants share, and so only an operator may reach. */
export const operations: readonly Route[] = [
  text("/metrics", "This process's metrics, for Prometheus", "text/plain; version=0.0.4", ({ api }) =>
    Effect.flatMap(api.node.health(), scrape),
  ),
  query("/api/node/health", { summary: "How this node is doing", input: Nothing, output: Health }, (_, { api }) =>
    api.node.health(),
  ),
  command(
    "/api/node/drain",
    { summary: "Starts nothing new on this node", input: Nothing, output: Done },
    (_, { api }) => api.node.drain(),
  ),
  command("/api/node/resume", { summary: "Ends a drain", input: Nothing, output: Done }, (_, { api }) =>
    api.node.resume(),
  ),
  command(
    "/api/node/reconcile",
    { summary: "Does all that is due", input: inputs.Reconcile, output: Done },
    (input, { api }) => api.node.reconcile(input),
  ),
  command(
    "/api/settings/set-restoring",
    { summary: "Holds all timers and calls during a restore", input: Switch, output: Done },
    ({ on }, { api, options }) => api.settings.setRestoring(on, options),
  ),
  command(
    "/api/settings/set-copies-may-act",
    { summary: "Lets nodes that run on a copy touch outside resources", input: Switch, output: Done },
    ({ on }, { api, options }) => api.settings.setCopiesMayAct(on, options),
  ),
  command(
    "/api/settings/set-provider-enabled",
    { summary: "Enables or disables a provider", input: inputs.EnableProvider, output: Done },
    (input, { api, options }) => api.settings.setProviderEnabled(input, options),
  ),
  command(
    "/api/settings/drop-hook",
    { summary: "Goes on without a hook that was declared", input: OneHook, output: Done },
    ({ hook }, { api, options }) => api.settings.dropHook(hook, options),
  ),
  command(
    "/api/limits/set",
    {
      summary: "Sets a limit on running runs or live leases, or a tenant's weight",
      input: SetLimit,
      output: LimitTerms,
    },
    (input, { api, options }) => api.limits.set(input, options),
  ),
  command(
    "/api/limits/clear",
    { summary: "Removes a limit", input: WhichLimit, output: LimitTerms },
    (input, { api, options }) => api.limits.clear(input, options),
  ),
  query(
    "/api/limits/all",
    { summary: "Every limit of every tenant", input: Nothing, output: Schema.Array(LimitStanding) },
    (_, { api }) => api.limits.list({ all: true }),
  ),
  query("/api/pools/list", { summary: "The pools", input: Nothing, output: Schema.Array(PoolState) }, (_, { api }) =>
    api.pools.list(),
  ),
  command(
    "/api/pools/set",
    { summary: "Keeps fresh sandboxes ready for a driver and spec", input: SetPool, output: PoolState },
    (input, { api, options }) => api.pools.set(input, options),
  ),
  command(
    "/api/pools/remove",
    { summary: "Drains a pool", input: OnePool, output: PoolState },
    (input, { api, options }) => api.pools.remove(input, options),
  ),
  query(
    "/api/usage/all",
    { summary: "What each tenant has used", input: UsageQuery, output: Usage },
    (input, { api }) => api.usage(usageAsked(input, ["tenant"])),
  ),
  query("/api/tenants/list", { summary: "The tenants' names", input: Nothing, output: TenantNames }, (_, { api }) =>
    api.tenants.list(),
  ),
  command(
    "/api/tenants/erase",
    { summary: "Ends and deletes all that a tenant has", input: EraseTenant, output: Erasure },
    (input, { api, options }) => api.tenants.erase(input, options),
  ),
  command(
    "/api/hosts/retire",
    { summary: "Says that a machine is gone for good", input: inputs.RetireHost, output: Retirement },
    (input, { api, options }) => api.hosts.retire(input, options),
  ),
];
