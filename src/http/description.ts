import * as HttpApi from "effect/http-api/HttpApi";
import * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint";
import * as HttpApiGroup from "effect/http-api/HttpApiGroup";
import * as HttpApiSchema from "effect/http-api/HttpApiSchema";
import * as OpenApi from "effect/http-api/OpenApi";
import { Failure, Pulse } from "./answers.ts";
import { commands } from "./commands.ts";
import { operations } from "./operations.ts";
import { queries } from "./queries.ts";
import type { Route } from "./route.ts";
import { version } from "./version.ts";

const json = (schema: object) => ({ "application/json": { schema } });
const refusals = { description: "A refusal or failure", content: json({ $ref: "#/components/schemas/Failure" }) };
const tenantHeader = {
  name: "Moorline-Tenant",
  in: "header",
  description: "The tenant that an operator acts for, percent-encoded. The default is `default`.",
  schema: { type: "string" },
};

function group(name: string, routes: readonly Route[], headers: readonly object[]) {
  const endpoints = routes.map(({ endpoint, summary }) =>
    endpoint.annotateMerge(
      OpenApi.annotations({
        summary,
        transform: (operation) => ({
          ...operation,
          parameters: [...operation.parameters, ...headers],
          responses: { ...operation.responses, default: refusals },
          security: [{ bearer: [] }],
        }),
      }),
    ),
  );
  return HttpApiGroup.make(name).add(...(endpoints as [HttpApiEndpoint.Top]));
}

const healthz = HttpApiEndpoint.get("healthz", "/healthz", {
  success: Pulse,
  error: Pulse.pipe(HttpApiSchema.status(503)),
}).annotate(OpenApi.Summary, "Whether this node is well; needs no token");

/** Every route that needs credentials, with its Schemas. */
export const httpApi: HttpApi.HttpApi<"moorline", ReturnType<typeof group>> = HttpApi.make("moorline")
  .add(
    group("queries", queries, [tenantHeader]),
    group("commands", commands, [tenantHeader]),
    group("operations", operations, []),
  )
  .annotate(HttpApi.AdditionalSchemas, [Failure.annotate({ identifier: "Failure" })])
  .annotateMerge(OpenApi.annotations({ title: "Moorline", version }));

/** The OpenAPI document. It is made from the routes themselves, and holds no data. */
export function describe(basePath: string): OpenApi.OpenAPISpec {
  const document = OpenApi.fromApi(httpApi.add(HttpApiGroup.make("probes").add(healthz)));
  return {
    ...document,
    servers: [{ url: basePath || "/" }],
    components: { ...document.components, securitySchemes: { bearer: { type: "http", scheme: "bearer" } } },
  };
}
