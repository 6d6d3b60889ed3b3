// A job's results, filling in as its targets answer.
import { get } from "./api.js";
import { causeItem } from "./causes.js";
import { fill, h } from "./dom.js";
import { duration, number, plural } from "./format.js";
import { STATES, occurring, stateBadge, tally } from "./marks.js";
import { resultView } from "./result.js";
import { failure, watch } from "./watch.js";
import { blank, card, hostLink, paged, searchBox } from "./widgets.js";

const RANK = Object.keys(STATES);

export const isUnderWay = ({ counts }) => Boolean(counts.sent || counts.running);

/** A quiet, queued or lost target may still answer, though not soon. */
const pace = (job) => (isUnderWay(job) ? 1 : job.counts.unknown || job.counts.queued || job.counts.lost ? 10 : Infinity);

/** `onNews` hears of the job each time that it changes. */
export function jobReport(signal, jid, onNews) {
  const [progress, list, aside] = [h("div.card.pad.stack"), h("div"), h("div.stack")];
  const filter = searchBox("Find a host", { oninput: drawTargets });
  const body = h("div", card("Results", list, filter), aside);
  const page = h("div.stack", progress, body);
  const [extent, causesExtent] = [{ count: 50 }, { count: 5 }];
  const rows = new Map(); // kept, so that an open result stays open
  let job, hasEnded;

  function row([id, target]) {
    if (rows.get(id)?.state !== target.state) {
      rows.set(id, { state: target.state, element: targetRow(jid, id, target, rows.get(id)?.element.open) });
    }
    return rows.get(id).element;
  }

  /** Once the job has ended, open its worst state run, unless the reader has chosen another. */
  function openFirst(targets) {
    if (hasEnded || isUnderWay(job)) return;
    hasEnded = true;
    const [id] = targets.find(([, target]) => target.states || !target.note) ?? [];
    if (rows.has(id) && !list.querySelector("details[open]")) rows.get(id).element.open = true;
  }

  function drawTargets() {
    const text = filter.value.trim().toLowerCase();
    const rank = ([, target]) => 2 * RANK.indexOf(target.state) + !(target.changed || target.pending);
    const targets = Object.entries(job.targets).filter(([id]) => id.toLowerCase().includes(text));
    targets.sort((one, other) => rank(one) - rank(other));
    fill(list, targets.length ? paged(targets, extent, (some) => some.map(row)) : blank("idle", "No host fits"));
    openFirst(targets);
  }

  function draw(latest) {
    job = latest;
    fill(progress,
      h("div.heading", { role: "status" }, tally(job.counts),
        h("span.muted", `${plural(Object.keys(job.targets).length, "host")}${isUnderWay(job) ? ", updating live" : ""}`)),
      h("div.bar", occurring(job.counts).map((state) =>
        h(`span.${STATES[state]}`, { style: { flexGrow: job.counts[state] } }))));
    drawTargets();
    fill(aside,
      job.causes.length > 0 && card("Failures by cause", paged(job.causes, causesExtent, (some) =>
        some.map(({ state, cause, minions }) => causeItem(stateBadge(state), { cause, hosts: minions })))),
      job.slowest.length > 0 && card("Slowest states", slowest(job.slowest)));
    body.className = aside.firstChild ? "columns" : "";
    onNews(job);
    return page;
  }

  return watch(signal, () => get("job", { id: jid }), draw, pace);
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
    h("summary", { "data-key": id }, stateBadge(target.state), h("strong.clip", id),
      h("span.grow.clip.muted", gist(target)),
      h("span.muted", "seconds" in target && duration(target.seconds))),
    content);
  return details;
}

function gist(target) {
  if (!target.states) return target.note;
  const parts = [[target.failed, "failed"], [target.pending, "would change"], [target.changed, "changed"]];
  const said = parts.filter(([count]) => count).map(([count, word]) => `${number(count)} ${word}`);
  return `${plural(target.states, "state")}: ${said.join(", ") || "no changes"}`;
}

const slowest = (states) =>
  h("ol.pad.stack", states.map(({ id, seconds, minion }) => h("li.slow",
    h("span.clip", id, h("span.muted", ` on ${minion}`)),
    duration(seconds),
    h("div.bar", h("span.busy", { style: { width: `${(100 * seconds) / states[0].seconds}%` } })))));
