import type { KindInfo } from "../../api/kinds.ts";
import type { Explanation } from "../../kinds/index.ts";
import type { Ref } from "../../machines/core/entity.ts";
import { actionButton } from "./actions.ts";
import { get } from "./api.ts";
import { fill, h } from "./dom.ts";
import { contextText, factList, relativeList, relativesOf } from "./facts.ts";
import { journal } from "./journal.ts";
import { several } from "./kinds.ts";
import { log } from "./log.ts";
import { badge, card, command, sentence, toneOf, type View } from "./parts.ts";
import { listAddress } from "./routes.ts";
import { statechart } from "./statechart.ts";
import { exact, moment } from "./time.ts";

function waiting({ wait }: Explanation): HTMLElement | null {
  if (wait === null) return null;
  const { stuck, reason, since, nextAt, fix } = wait;
  const next = nextAt ? [" · next attempt or deadline ", moment(nextAt), ` (${exact(nextAt)})`] : " · no timer is set";
  return h(
    "section",
    { class: `notice wait ${stuck ? "bad" : "busy"}`, "aria-label": stuck ? "Stuck" : "Waiting" },
    h("div", {}, h("strong", {}, sentence(reason)), h("p", { class: "when" }, "Began ", moment(since), next)),
    fix && command(fix),
  );
}

/** Why a run did not succeed. */
function ending(entity: Explanation): HTMLElement | null {
  if (entity.kind !== "run" || entity.detail === null) return null;
  return h("p", { class: `notice ${toneOf(entity.status)}` }, h("strong", {}, sentence(entity.detail)));
}

/** All about one entity, and what can be done to it. */
export function entityPage(info: KindInfo, id: string, signal: AbortSignal): View {
  const kind = info.name;
  const target = { kind, id };
  const [badges, actions] = [h("span", { class: "line" }), h("div", { class: "line" })];
  const outcome = h("div", { role: "status", class: "slot" });
  const slot = () => h("div", { class: "slot" });
  const [wait, related, context, facts, output] = [slot(), slot(), slot(), slot(), slot()];
  const chart = statechart(kind);
  const timeline = journal(target);
  const columns = h(
    "div",
    { class: "columns", hidden: true },
    h("div", { class: "stack" }, output, chart.element),
    h("div", { class: "stack" }, related, context, timeline.element, facts),
  );
  let watched: readonly Ref[] = [target];

  const refresh = async () => {
    const entity = await get<Explanation>("explain", { ...target });
    const relatives = relativesOf(entity);
    const stuck = entity.wait?.stuck === true;
    watched = [target, ...relatives];
    columns.hidden = false;
    fill(badges, badge(entity.status), stuck && badge("stuck"));
    fill(
      actions,
      entity.actions.map((action) => actionButton(action, entity, outcome)),
    );
    fill(wait, waiting(entity) ?? ending(entity));
    fill(related, relatives.length > 0 && card("Related", relativeList(relatives)));
    fill(context, "context" in entity && card("Context", contextText(entity.context)));
    fill(facts, card("Details", factList(entity)));
    if (entity.kind === "run" && !output.hasChildNodes()) fill(output, log(id, entity.execution === "hosted", signal));
    await Promise.all([timeline.refresh(), chart.light(entity.state, stuck)]);
  };

  const heading = h(
    "div",
    {},
    h("a", { class: "crumb", href: listAddress(kind) }, sentence(several(info))),
    h("div", { class: "line" }, h("h1", { class: "id" }, id), badges),
  );
  return {
    title: `${sentence(kind)} ${id}`,
    element: h("div", { class: "stack" }, h("header", {}, heading, actions), outcome, wait, columns),
    refresh,
    shows: (changed) => watched.some((each) => each.kind === changed.kind && each.id === changed.id),
  };
}
