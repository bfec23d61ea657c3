import type { Change } from "../../api/following.ts";
import type { Status } from "../../api/views.ts";
import { describe, get, Refused } from "./api.ts";
import { fill, h, visible } from "./dom.ts";
import { entityPage } from "./entity.ts";
import { menuItems, sidebar, signIn } from "./frame.ts";
import { listenForKeys } from "./keys.ts";
import { readKinds } from "./kinds.ts";
import { list } from "./list.ts";
import { overview } from "./overview.ts";
import { sentence, type View } from "./parts.ts";
import { currentRoute, type Route } from "./routes.ts";
import { takeTokenFromAddress } from "./session.ts";
import { follow, merged } from "./stream.ts";
import { setClock, tick } from "./time.ts";

/** However fast changes come, the server is read at most this often. */
const restMs = 250;

let session = new AbortController();

function endSession(): void {
  session.abort();
  session = new AbortController();
}

/** Swaps the dashboard for the sign-in form if that is what the error calls for, and says whether it did. */
function signedOutBy(error: unknown): boolean {
  if (!(error instanceof Refused && error.status === 401)) return false;
  endSession();
  document.title = "Sign in · Moorline";
  document.body.replaceChildren(signIn(start));
  document.querySelector("input")?.focus();
  return true;
}

function viewOf(route: Route, reread: () => void, signal: AbortSignal): View {
  if (route.page === "overview") return overview();
  if (route.page === "list") return list(route.kind, route.filter, reread);
  return entityPage(route.kind, route.id, signal);
}

/** Shows the dashboard. The server is read when the operator moves or a change is announced, and never on a timer. */
function start(): void {
  endSession();
  const { signal } = session;
  const menu = h("nav", { "aria-label": "Menu" });
  const connection = h("p", { class: "connection quiet", role: "status" }, "Connecting");
  const problem = h("div", { class: "slot", role: "alert" });
  const main = h("main", { tabindex: "-1" }, problem);
  let view: View | undefined;
  let leaving = new AbortController();
  let status: Status | null = null;
  let viewIsStale = true;
  let kindsAreStale = true;

  const read = async () => {
    let reading = view;
    try {
      if (kindsAreStale) {
        const haveChanged = await readKinds();
        if (signal.aborted) return;
        kindsAreStale = false;
        if (haveChanged || view === undefined) open();
      }
      const wanted = viewIsStale;
      [reading, viewIsStale] = [view, false];
      status = await get<Status>("status");
      setClock(status.now);
      fill(menu, menuItems(currentRoute(), status));
      if (wanted) await reading?.refresh(status);
      fill(problem);
    } catch (error) {
      viewIsStale = true;
      if (signal.aborted || signedOutBy(error) || reading !== view) return;
      fill(problem, h("p", { class: "notice bad" }, sentence(describe(error))));
    }
  };
  const readSoon = merged(read, restMs);
  const reread = () => {
    viewIsStale = true;
    readSoon();
  };

  const open = () => {
    const route = currentRoute();
    leaving.abort();
    leaving = new AbortController();
    view = viewOf(route, reread, AbortSignal.any([signal, leaving.signal]));
    document.title = `${visible(view.title)} · Moorline`;
    fill(menu, menuItems(route, status));
    fill(problem);
    main.replaceChildren(problem, view.element);
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
    reread();
  };

  const showConnection = (tone: string, text: string) => {
    connection.className = `connection ${tone}`;
    fill(connection, text);
  };
  document.body.replaceChildren(sidebar(menu, connection), main);
  addEventListener("hashchange", open, { signal });
  listenForKeys(reread, signal);
  reread();
  follow<Change>({
    path: () => "api/changes",
    onData: (change) => {
      showConnection("good", "Live");
      // A server that comes back may have been given other kinds.
      kindsAreStale ||= change.type === "resync";
      viewIsStale ||= change.type === "resync" || view?.shows(change) === true;
      readSoon();
    },
    onDrop: (error) => signedOutBy(error) || showConnection("bad", "Reconnecting"),
    signal,
  });
}

addEventListener("hashchange", () => takeTokenFromAddress() && start());
setInterval(tick, 1000);
takeTokenFromAddress();
start();
