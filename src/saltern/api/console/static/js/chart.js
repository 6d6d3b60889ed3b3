// A host's state runs: a bar for each, as high as it was long.
import { h } from "./dom.js";
import { duration, gist, jobLink, moment, plural, sentence } from "./format.js";
import { STATES, mark } from "./marks.js";

const MOST_BARS = 20;

export function runChart(host, runs) {
  const jobs = runs.slice(-MOST_BARS);
  const longest = Math.max(...jobs.map(({ result }) => result.seconds ?? 0));

  function bar({ jid, created, result }) {
    const tone = result.state === "succeeded" && result.changed ? "changed" : STATES[result.state];
    const facts = [sentence(result.state), gist(result), "seconds" in result && duration(result.seconds), new Date(created * 1000).toLocaleString("en-GB")];
    const title = facts.filter(Boolean).join(" · ");
    return h(`a.${tone}`, { href: jobLink(jid, host), title, "aria-label": title },
      h("span", { style: { height: `${(100 * (result.seconds ?? 0)) / (longest || 1)}%` } }), mark(tone));
  }

  const key = [["good", "no changes"], ["changed", "changed"], ["bad", "failed"]];
  return h("figure.pad.stack",
    h("div.chart", jobs.map(bar)),
    h("figcaption.heading.muted",
      h("span", `${plural(jobs.length, "run")}, the first `, moment(jobs[0].created), `. The longest took ${duration(longest)}.`),
      h("span.badges", key.map(([tone, word]) => h("span.row", mark(tone), word)))));
}
