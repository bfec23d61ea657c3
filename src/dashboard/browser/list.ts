import type { KindInfo } from "../../api/kinds.ts";
import type { Page, Status } from "../../api/views.ts";
import type { Summary } from "../../kinds/core/view.ts";
import { get } from "./api.ts";
import { fill, h } from "./dom.ts";
import { several } from "./kinds.ts";
import { badge, count, link, sentence, type View } from "./parts.ts";
import { type Filter, listAddress } from "./routes.ts";
import { moment } from "./time.ts";

const pageSize = 25;

function row({ kind, id, status, since, wait }: Summary): HTMLElement {
  return h(
    "tr",
    { class: "row" },
    h("td", {}, link(kind, id)),
    h("td", {}, badge(status)),
    h("td", { class: "reason" }, wait?.stuck && [badge("stuck"), " "], wait && sentence(wait.reason)),
    h("td", { class: "when" }, moment(since)),
    h("td", { class: "when" }, wait?.nextAt && moment(wait.nextAt)),
  );
}

function table(items: readonly Summary[]): HTMLElement {
  const columns = ["Id", "Status", "Waiting because", "Changed", "Next"].map((name) => h("th", { scope: "col" }, name));
  return h("table", {}, h("thead", {}, h("tr", {}, columns)), h("tbody", {}, items.map(row)));
}

function statusTabs(kind: string, filter: Filter, status: Status): HTMLElement[] {
  const tab = (name?: string, total?: number) => {
    const href = listAddress(kind, { ...filter, status: name, cursor: undefined });
    const attributes = { href, "aria-current": name === filter.status && "true" };
    return h("a", attributes, name ?? "all", total !== undefined && h("b", {}, count(total, status)));
  };
  const counts = { ...(filter.status ? { [filter.status]: 0 } : {}), ...status.counts[kind] };
  const names = Object.keys(counts).sort();
  return [tab(), ...names.map((name) => tab(name, counts[name]))];
}

/** One kind's entities, the newest first. `reread` asks for a refresh, when the search has changed. */
export function list(info: KindInfo, initial: Filter, reread: () => void): View {
  const kind = info.name;
  let filter = initial;
  const title = sentence(several(info));
  const tabs = h("nav", { class: "tabs", "aria-label": "Status" });
  const results = h("div", { class: "card scrolls" });
  const pager = h("nav", { class: "pager", "aria-label": "Pages" });

  const field = h("input", { type: "search", "aria-label": "Search", placeholder: "Search", spellcheck: "false" });
  field.value = filter.taskId ?? filter.prefix ?? "";
  const by = h(
    "select",
    { "aria-label": "Search by", hidden: !info.byTask },
    h("option", { value: "prefix" }, "by id"),
    h("option", { value: "taskId", selected: filter.taskId !== undefined }, "by task"),
  );
  const hint = () => (field.placeholder = by.value === "prefix" ? "Id begins with…" : "The task's whole id");
  const search = () => {
    filter = { status: filter.status, [by.value]: field.value.trim() || undefined };
    history.replaceState(null, "", listAddress(kind, filter));
    hint();
    reread();
  };
  hint();

  const refresh = async (status: Status) => {
    fill(tabs, statusTabs(kind, filter, status));
    const { items, nextCursor } = await get<Page>("list", { kind, ...filter, limit: pageSize });
    const none = Object.values(filter).some(Boolean) ? `No ${kind} matches.` : `There are no ${several(info)} yet.`;
    const turn = (text: string, cursor?: string) =>
      h("a", { class: "button", href: listAddress(kind, { ...filter, cursor }) }, text);
    fill(results, items.length > 0 ? table(items) : h("p", { class: "empty" }, none));
    fill(pager, filter.cursor && turn("Newest"), nextCursor && turn("Older", nextCursor));
  };

  const header = h("header", {}, h("h1", {}, title), h("search", { input: search }, field, by));
  const element = h(
    "div",
    { class: "stack" },
    header,
    info.own && info.about !== "" && h("p", { class: "note" }, info.about),
    tabs,
    results,
    pager,
  );
  return { title, element, refresh, shows: (changed) => changed.kind === kind };
}
