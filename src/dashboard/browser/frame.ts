import type { Status } from "../../api/views.ts";
import { type Content, h } from "./dom.ts";
import { kinds, several } from "./kinds.ts";
import { sentence } from "./parts.ts";
import { listAddress, type Route } from "./routes.ts";
import { hasToken, keepToken, tenant } from "./session.ts";

function brand(): HTMLElement {
  return h("div", { class: "brand" }, h("img", { src: "assets/icon.svg", alt: "" }), "Moorline");
}

/** The menu's links, each with how many of its entities are stuck. */
export function menuItems(route: Route, status: Status | null): HTMLElement[] {
  const stuck = status?.stuck ?? [];
  const item = (href: string, text: string, current: boolean, total: number) =>
    h("a", { href, "aria-current": current && "page" }, text, total > 0 && h("b", { title: "stuck" }, String(total)));
  return [
    item("#/", "Needs attention", route.page === "overview", stuck.length),
    ...kinds().map((kind) => {
      const total = stuck.filter((one) => one.kind === kind.name).length;
      const entry = item(listAddress(kind.name), sentence(several(kind)), route.kind?.name === kind.name, total);
      entry.classList.toggle("own", kind.own);
      return entry;
    }),
  ];
}

/** The bar beside every page. */
export function sidebar(menu: HTMLElement, connection: HTMLElement): HTMLElement {
  const key = (keys: string, meaning: string): Content => [h("dt", {}, h("kbd", {}, keys)), h("dd", {}, meaning)];
  const keys = [key("0–9", "go to"), key("/", "search"), key("j k", "move"), key("r", "read again")];
  const scope = tenant && h("p", { class: "note id" }, `tenant ${tenant}`);
  return h("aside", {}, brand(), scope, menu, h("dl", { "aria-label": "Keys" }, keys), connection);
}

/** What is shown instead of the dashboard when the server does not know the operator. */
export function signIn(onToken: () => void): HTMLElement {
  const field = h("input", { type: "password", required: true, autocomplete: "off" });
  const submit = (event: Event) => {
    event.preventDefault();
    keepToken(field.value);
    onToken();
  };
  return h(
    "main",
    { class: "sign-in" },
    h(
      "form",
      { class: "card stack", submit },
      brand(),
      h("h1", {}, "Sign in"),
      hasToken() && h("p", { class: "notice bad", role: "alert" }, "The server did not accept that token."),
      h("p", {}, "Open the link that ", h("code", {}, "moorline serve"), " printed, or paste it here."),
      h("label", {}, "Link or token", field),
      h("button", { class: "solid" }, "Sign in"),
      h("p", { class: "note" }, "If this dashboard is part of another application, sign in there and reload."),
    ),
  );
}
