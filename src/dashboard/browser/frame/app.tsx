import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { Outcomes } from "../actions/outcomes.tsx";
import { EntityPage } from "../pages/entity.tsx";
import { LimitsPage } from "../pages/limits.tsx";
import { ListPage } from "../pages/list.tsx";
import { OverviewPage } from "../pages/overview.tsx";
import { UsagePage } from "../pages/usage.tsx";
import { Trouble } from "../parts/loaded.tsx";
import { followChanges } from "../server/changes.ts";
import { isSignedOut } from "../server/credentials.ts";
import { forgetAll, refresh, useRead } from "../server/reads.ts";
import { route } from "../server/sources.ts";
import { pages } from "./addresses.ts";
import { place } from "./navigation.ts";
import { Sidebar } from "./sidebar.tsx";
import { RejectedLink, SignIn } from "./sign-in.tsx";
import { SiteContext, useSite } from "./site.ts";

/** Any address that is not known is the first page. */
function Page(): VNode {
  const { page, query } = place.value;
  const kind = useSite().kinds.find(({ name }) => name === page);
  const [defect] = useErrorBoundary((error) => reportError(error));
  if (defect) return <p class="notice bad">This page could not be drawn: {String(defect)}</p>;
  if (page === pages.limits) return <LimitsPage />;
  if (page === pages.usage) return <UsagePage />;
  if (kind === undefined) return <OverviewPage />;
  return query.id ? <EntityPage kind={kind} id={query.id} /> : <ListPage kind={kind} />;
}

function Dashboard(): VNode {
  useLayoutEffect(() => {
    const signedOut = new AbortController();
    followChanges(refresh, signedOut.signal);
    return () => {
      signedOut.abort();
      forgetAll();
    };
  }, []);
  const [caller, kinds] = [useRead(route("caller")), useRead(route("kinds"))];
  const { page, query } = place.value;
  if (caller.answer === undefined || kinds.answer === undefined) {
    return (
      <main>
        <Trouble reading={caller.failure ? caller : kinds} />
      </main>
    );
  }
  return (
    <SiteContext value={{ caller: caller.answer, kinds: kinds.answer }}>
      <Sidebar />
      <main tabIndex={-1}>
        <RejectedLink />
        <Page key={`${page} ${query.id}`} />
      </main>
      <Outcomes />
    </SiteContext>
  );
}

export function App(): VNode {
  return isSignedOut.value ? <SignIn /> : <Dashboard />;
}
