// Lists of jobs.
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { jobLink, moment, sentence } from "./format.js";
import { STATES, mark, occurring, tally } from "./marks.js";
import { table } from "./widgets.js";

export const commandLine = (job) => `${job.function} ${job.arguments}`.trim();
export const starter = (job) => (job.schedule ? `schedule ${job.schedule}` : job.user);
export const dryRunTag = (job) => job.dry_run && h("span.tag", "Dry run");

/** With `host`, each job opens at that host's result. */
export function jobTable(jobs, { brief = false, host } = {}) {
  const columns = {
    Command: (job) => h("div.wide", h("a.clamp.mono", { href: jobLink(job.jid, host), title: commandLine(job) }, commandLine(job)), dryRunTag(job)),
    ...(brief ? {} : { Target: (job) => h("span.clamp.mono", { title: job.target }, job.target_type === "site" ? `below ${job.target}` : job.target) }),
    Outcome: (job) => tally(job.counts),
    By: (job) => h("span.clamp.muted", starter(job)),
    Started: (job) => h("span.muted", moment(job.created)),
  };
  return table(Object.keys(columns), jobs.map((job) => Object.values(columns).map((cell) => cell(job))));
}

/** A schedule's latest runs, the newest last. */
export function recentRuns(search) {
  const strip = h("div.runs");
  const run = (job) => {
    const [state = "unknown"] = occurring(job.counts);
    const title = `${sentence(state)} on ${job.target}, ${new Date(job.created * 1000).toISOString()}`;
    return h("a", { href: jobLink(job.jid, search.minion), title, "aria-label": title }, mark(STATES[state]));
  };
  const refresh = () => get("jobs", { ...search, limit: 12 }).then(
    ({ jobs }) => fill(strip, jobs.length ? jobs.reverse().map(run) : h("span.muted", "None stored")),
    (error) => fill(strip, h("span.muted", { title: error.message }, "Not available")));
  refresh();
  return Object.assign(strip, { refresh });
}
