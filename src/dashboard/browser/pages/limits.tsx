import type { VNode } from "preact";
import { useSite } from "../frame/site.ts";
import { Badge } from "../parts/badges.tsx";
import { Prose } from "../parts/command.tsx";
import { Card, Heading } from "../parts/heading.tsx";
import { Loaded } from "../parts/loaded.tsx";
import { Row } from "../parts/rows.tsx";
import { span } from "../parts/time.tsx";
import type { Limit, Pool } from "../server/answers.ts";
import { useRead } from "../server/reads.ts";
import { route } from "../server/sources.ts";

/** What takes a permit or gives one back, and what sets a limit. */
const movers = ["run", "lease", "limit", "pool"];

function Meter({ noun, now, most, tone }: { noun: string; now: number; most: number; tone: string }): VNode {
  return (
    <div class={`meter ${tone}`}>
      <span>
        <b>{now.toLocaleString()}</b> of {most.toLocaleString()} {noun}
      </span>
      <div class="bar">
        <span style={{ width: `${most === 0 ? 100 : Math.min(100, (100 * now) / most)}%` }} />
      </div>
    </div>
  );
}

function LimitLine({ limit }: { limit: Limit }): VNode {
  const { scope, name, tenant, weight, waiting, inUse } = limit;
  const meter = (noun: string, now: number | null, most: number | null) =>
    most !== null && <Meter noun={noun} now={now ?? 0} most={most} tone={(now ?? 0) >= most ? "waiting" : "busy"} />;
  const whose = scope === "agent" ? `Of the tenant ${tenant}` : tenant === null && "Of all tenants";
  return (
    <li class="gauge">
      <div>
        <strong>{scope === "everything" ? "Everything" : `The ${scope} ${name ?? tenant}`}</strong>
        <p class="note">{whose || (weight !== null && `Weight ${weight}`)}</p>
      </div>
      <div>{meter("running", inUse.running, limit.running)}</div>
      <div>{meter("sandboxes", inUse.leases, limit.leases)}</div>
      <div>{waiting > 0 && <Badge status={`${waiting.toLocaleString()} waiting`} tone="waiting" />}</div>
    </li>
  );
}

function PoolLine({ pool: { poolId, status, driver, spec, size, ready, maxAgeMs, failure } }: { pool: Pool }): VNode {
  return (
    <li class="gauge">
      <div>
        <strong>{poolId}</strong>
        <p class="note">
          {driver}, each for up to {span(maxAgeMs)}
        </p>
      </div>
      <Meter noun="ready" now={ready} most={size} tone={failure ? "bad" : ready < size ? "busy" : "good"} />
      <div>
        <code>{JSON.stringify(spec)}</code>
        {failure && <p class="why bad">It could not make a sandbox: {failure.replaceAll("_", " ")}</p>}
      </div>
      <div>
        <Badge status={status} />
      </div>
    </li>
  );
}

function None({ text }: { text: string }): VNode {
  return (
    <p class="empty">
      <Prose text={text} />
    </p>
  );
}

/** How much may run at once, who waits for room, and what is kept ready. */
export function LimitsPage(): VNode {
  const { operator, tenant } = useSite().caller;
  const limits = useRead(route(operator ? "limits/all" : "limits/list", {}, movers));
  const line = useRead(route("limits/line", {}, movers));
  const pools = useRead(operator ? route("pools/list", {}, movers) : null);
  const bearing = (all: readonly Limit[]) => all.filter((limit) => (limit.tenant ?? tenant) === tenant);
  const noLimit = `No limit is set.${operator ? ' Set one as in "moorline limit set --running 5".' : ""}`;
  return (
    <>
      <Heading title="Limits and pools" />
      <Card title="Limits">
        <Loaded reading={limits}>
          {(all) =>
            bearing(all).length === 0 ? (
              <None text={noLimit} />
            ) : (
              <ul>
                {bearing(all).map((limit) => (
                  <LimitLine limit={limit} />
                ))}
              </ul>
            )
          }
        </Loaded>
      </Card>
      <Card title="Queue" beside={<span class="note">This tenant's runs, in the order of their turns</span>}>
        <Loaded reading={line}>
          {({ items, more }) => (
            <>
              {items.length === 0 && <None text="No run waits under a limit." />}
              <ol class="rows">
                {items.map((item) => (
                  <Row key={item.id} item={item}>
                    <p class="why">
                      Number {item.line.place}, for {item.line.limit ?? "its turn"}
                    </p>
                  </Row>
                ))}
              </ol>
              {more && <p class="foot">More are waiting behind these.</p>}
            </>
          )}
        </Loaded>
      </Card>
      {operator && (
        <Card title="Pools" beside={<span class="note">Shared by all tenants</span>}>
          <Loaded reading={pools}>
            {(all) =>
              all.length === 0 ? (
                <None text="No pool keeps sandboxes ready." />
              ) : (
                <ul>
                  {all.map((pool) => (
                    <PoolLine pool={pool} />
                  ))}
                </ul>
              )
            }
          </Loaded>
        </Card>
      )}
    </>
  );
}
