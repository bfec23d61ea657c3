import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { connection } from "../server/changes.ts";
import { useRead } from "../server/reads.ts";
import { route } from "../server/sources.ts";
import { addressOf } from "./addresses.ts";
import { KeyHelp } from "./keys.tsx";
import { Menu } from "./menu.tsx";
import { place } from "./navigation.ts";
import { Search } from "./search.tsx";
import { useSite } from "./site.ts";

const connectionTones = { Connecting: "quiet", Live: "good", Reconnecting: "bad" };

export function Brand(): VNode {
  return (
    <div class="brand">
      <img src="assets/icon.svg" alt="" />
      Moorline
    </div>
  );
}

/** Another tenant is another address, so nothing that was read of this one can be shown under its name. */
function switchTo(tenant: string): void {
  const url = new URL(location.href);
  url.searchParams.set("tenant", tenant);
  url.hash = addressOf(place.peek().page);
  location.assign(url);
}

function Tenant(): VNode {
  const { operator, tenant } = useSite().caller;
  const { answer, again } = useRead(operator ? route("tenants/list") : null);
  const names = [...new Set(["default", tenant, ...(answer?.items ?? [])])];
  const choose = (select: HTMLSelectElement) => {
    const chosen = select.value || prompt("The tenant's name");
    // Back may bring this page up just as it was left.
    select.value = tenant;
    if (chosen) switchTo(chosen);
  };
  return (
    <label class="tenant">
      Tenant
      {operator ? (
        <select value={tenant} onFocus={again} onChange={({ currentTarget }) => choose(currentTarget)}>
          {names.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
          {answer?.more && <option value="">Another…</option>}
        </select>
      ) : (
        <strong>{tenant}</strong>
      )}
    </label>
  );
}

/** The bar beside every page. On a phone it is above the page, and folds away. */
export function Sidebar(): VNode {
  const { tenant } = useSite().caller;
  const isUnfolded = useSignal(false);
  const foldAfterLink = ({ target }: Event) => (target as Element).closest("a") && (isUnfolded.value = false);
  return (
    <aside class="sidebar" data-unfolded={isUnfolded.value} onClick={foldAfterLink}>
      <Brand />
      {tenant !== "default" && <strong class="whose">{tenant}</strong>}
      <Search />
      <button class="fold" aria-expanded={isUnfolded.value} onClick={() => (isUnfolded.value = !isUnfolded.value)}>
        Menu
      </button>
      <Menu />
      <KeyHelp />
      <Tenant />
      <p class={`connection ${connectionTones[connection.value]}`} role="status">
        {connection.value}
      </p>
    </aside>
  );
}
