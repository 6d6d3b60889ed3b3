// A job's results, filling in as its targets answer.
import { remember } from "./address.js";
import { get } from "./api.js";
import { causeItem } from "./causes.js";
import { fill, h } from "./dom.js";
import { duration, gist, plural } from "./format.js";
import { STATES, mark, occurring, stateBadge, tally } from "./marks.js";
import { resultView } from "./result.js";
import { stopper } from "./stop.js";
import { failure, watch } from "./watch.js";
import { blank, card, hostLink, paged, searchBox } from "./widgets.js";

const RANK = Object.keys(STATES);

export const isUnderWay = ({ counts }) => Boolean(counts.sent || counts.running);

/** A quiet, queued or lost target may still answer, though not soon. */
const pace = (job) => (isUnderWay(job) ? 1 : job.counts.unknown || job.counts.queued || job.counts.lost ? 10 : Infinity);

/** `onNews` hears of the job each time that it changes. `query` may name a `host` to open, and one to `find`. */
export function jobReport(signal, jid, onNews, query) {
  const [summary, bar, list, aside] = [h("div.heading.grow", { role: "status" }), h("div.bar"), h("div"), h("div.stack")];
  const stop = stopper(() => report.refresh());
  const progress = h("div.card.pad.stack", h("div.row", summary, stop.control), bar, stop.status);
  const filter = searchBox("Find a host", { value: query?.find, oninput });
  const body = h("div", card("Results", list, filter), aside);
  const page = h("div.stack", progress, body);
  const [extent, causesExtent] = [{ count: 50 }, { count: 5 }];
  const rows = new Map(); // kept, so that an open result stays open
  let job, hasEnded;

  function row([id, target]) {
    if (rows.get(id)?.state !== target.state) {
      const isOpen = rows.get(id)?.element.open ?? id === query?.host;
      rows.set(id, { state: target.state, element: targetRow(jid, id, target, isOpen) });
    }
    return rows.get(id).element;
  }

  /** Once the job has ended, open its worst state run, unless the reader has chosen another. */
  function openFirst(targets) {
    if (hasEnded || query?.host || isUnderWay(job)) return;
    hasEnded = true;
    const [id] = targets.find(([, target]) => target.states || !target.note) ?? [];
    if (rows.has(id) && !list.querySelector("details[open]")) rows.get(id).element.open = true;
  }

  function oninput() {
    if (query) remember({ find: filter.value });
    drawTargets();
  }

  function drawTargets() {
    const text = filter.value.trim().toLowerCase();
    const rank = ([id, target]) =>
      (id === query?.host ? -1 : 2 * RANK.indexOf(target.state) + !(target.changed || target.pending || target.warned));
    const targets = Object.entries(job.targets).filter(([id]) => id.toLowerCase().includes(text));
    targets.sort((one, other) => rank(one) - rank(other));
    fill(list, targets.length ? paged(targets, extent, (some) => some.map(row)) : blank("idle", "No host fits"));
    openFirst(targets);
  }

  function draw(latest) {
    job = latest;
    fill(summary, tally(job.counts),
      h("span.muted", `${plural(Object.keys(job.targets).length, "host")}${isUnderWay(job) ? ", updating live" : ""}`));
    fill(bar, occurring(job.counts).map((state) => h(`span.${STATES[state]}`, { style: { flexGrow: job.counts[state] } })));
    stop.update(job);
    drawTargets();
    fill(aside,
      job.causes.length > 0 && card("Failures by cause", paged(job.causes, causesExtent, (some) =>
        some.map(({ state, cause, minions }) => causeItem(stateBadge(state), { cause, hosts: minions })))),
      job.slowest.length > 0 && card("Slowest states", slowest(job.slowest)));
    body.className = aside.firstChild ? "columns" : "";
    onNews(job);
    return page;
  }

  const report = watch(signal, () => get("job", { id: jid }), draw, pace);
  return report;
}

function targetRow(jid, id, target, open) {
  const content = h("div.result.stack");
  let isLoaded = false;

  async function load() {
    if (!details.open || isLoaded) return;
    isLoaded = true;
    fill(content, h("p.muted", "Loading…"));
    try {
      const result = await get("result", { id: jid, minion: id });
      fill(content, resultView(result), h("p.muted", "More on ", hostLink(id)));
    } catch (error) {
      isLoaded = false;
      fill(content, failure(error, load));
    }
  }

  const details = h("details.target", { open, ontoggle: load },
    h("summary", { "data-key": id }, stateBadge(target.state), h("strong.name", id),
      h("span.grow.clamp.muted", target.warned && [mark("warn"), " "], gist(target)),
      h("span.muted", "seconds" in target && duration(target.seconds))),
    content);
  return details;
}

const slowest = (states) =>
  h("ol.pad.stack", states.map(({ id, seconds, minion }) => h("li.slow",
    h("span.name", id, h("span.muted", ` on ${minion}`)),
    duration(seconds),
    h("div.bar", h("span.busy", { style: { width: `${(100 * seconds) / states[0].seconds}%` } })))));
