import type { KindInfo } from "../../api/kinds.ts";
import type { Health, Status } from "../../api/views.ts";
import type { Summary } from "../../kinds/core/view.ts";
import { get, Refused } from "./api.ts";
import { fill, h } from "./dom.ts";
import { kinds, several } from "./kinds.ts";
import { badge, count, link, sentence, toneOf, type View } from "./parts.ts";
import { listAddress } from "./routes.ts";
import { moment } from "./time.ts";

function waitRow({ kind, id, status, since, wait }: Summary): HTMLElement {
  return h(
    "li",
    { class: "row" },
    h("div", { class: "line" }, h("span", { class: "kind" }, kind), link(kind, id), badge(status)),
    h(
      "div",
      { class: "when" },
      "Began ",
      moment(wait?.since ?? since),
      wait?.nextAt && [" · next ", moment(wait.nextAt)],
    ),
    wait && h("p", {}, sentence(wait.reason)),
  );
}

function allClear(): HTMLElement {
  const more = "Whatever cannot settle by itself appears here, with the reason and the fix.";
  return h("div", { class: "card empty clear" }, h("strong", {}, "Nothing is stuck"), h("p", {}, more));
}

function tile(info: KindInfo, status: Status): HTMLElement {
  const kind = info.name;
  const counts = Object.entries(status.counts[kind] ?? {});
  const total = counts.reduce((sum, [, each]) => sum + each, 0);
  const bar = counts.map(([name, each]) => {
    const part = h("span", { class: toneOf(name) });
    part.style.flexGrow = String(each);
    return part;
  });
  const lines = counts.map(([name, each]) =>
    h("a", { href: listAddress(kind, { status: name }), class: toneOf(name) }, name, h("b", {}, count(each, status))),
  );
  return h(
    "section",
    { class: "card tile" },
    h("h3", {}, h("a", { href: listAddress(kind) }, sentence(several(info))), h("b", {}, count(total, status))),
    h("div", { class: "bar" }, bar),
    lines,
  );
}

/** A node's health concerns every tenant, so someone who is let in to just one is not told. */
async function nodeProblems(): Promise<readonly string[]> {
  try {
    return (await get<Health>("node/health")).problems;
  } catch (error) {
    if (error instanceof Refused && error.status === 403) return [];
    throw error;
  }
}

function warnings({ restoring, drained, moreStuck }: Status, problems: readonly string[]): HTMLElement[] {
  const all = [
    ...problems,
    ...(drained ? ["this node is drained, and takes no new work until: moorline resume"] : []),
    ...(restoring ? ["a restore is declared, so no timer fires and no call is begun"] : []),
    ...(moreStuck ? ["more is stuck than is shown here; for all of it: moorline list KIND --stuck"] : []),
  ];
  return all.map((text) => h("p", { class: "notice waiting" }, sentence(text)));
}

/** What needs attention, and then how much there is of everything. */
export function overview(): View {
  const body = h("div", { class: "stack" });
  const refresh = async (status: Status) => {
    const problems = await nodeProblems();
    const present = kinds().filter(({ name }) => Object.keys(status.counts[name] ?? {}).length > 0);
    const tiles = present.map((kind) => tile(kind, status));
    fill(
      body,
      warnings(status, problems),
      status.stuck.length === 0 ? allClear() : h("ul", { class: "card stuck" }, status.stuck.map(waitRow)),
      status.idle.length > 0 && [
        h("h2", { class: "section" }, "Idle"),
        h("ul", { class: "card idle" }, status.idle.map(waitRow)),
      ],
      tiles.length > 0 && [h("h2", { class: "section" }, "Everything"), h("div", { class: "tiles" }, tiles)],
    );
  };
  const title = "Needs attention";
  return { title, element: h("div", { class: "stack" }, h("h1", {}, title), body), refresh, shows: () => true };
}
