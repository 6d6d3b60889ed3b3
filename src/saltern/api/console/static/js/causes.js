import { h } from "./dom.js";
import { jobLink, moment, plural } from "./format.js";
import { HEALTH, badge } from "./marks.js";
import { hostLinks } from "./widgets.js";

const KINDS = {
  disconnected: "Not connected",
  contested: "Two hosts use its key",
  highstate_failed: "Highstate failed",
  never_converged: "No highstate yet",
  always_changing: "Never settles",
  grains_incomplete: "Grains are incomplete",
  grain_failed: "A custom grain fails",
  engine_failed: "An engine keeps ending",
  broken_file: "A saved file is broken",
  unapproved_grains: "Grains need approval",
  left_pinned: "Left pinned by a rollout",
  stale_pillar: "Pillar does not render",
  schedule_failing: "Schedule failing",
  schedule_overdue: "Schedule overdue",
  schedule_missed: "Schedule missed",
  schedule_skipped: "Schedule skipped",
  highstate_old: "Highstate is old",
  ssh: "SSH failed",
  device: "Device fault",
};

const FACTS = { highstate: "highstates", pillar_error: "pillar errors", faults: "faults in grains", schedules: "other functions' schedules" };

export const problemBadge = ({ kind, health }) => badge(HEALTH[health], KINDS[kind] ?? kind);

/** In words, what the master has left out of a host's health for this user. */
export const hiddenFacts = (names) => names.map((name) => FACTS[name] ?? name).join(", ");

/** One cause, with the hosts that share it. `jid` is a job that shows it, on `host`. */
export function causeItem(label, { cause, hosts, jid, host, due }, action) {
  const notes = [due && ["Due ", moment(due)], jid && h("a", { href: jobLink(jid, host) }, "Open job"), hosts && plural(hosts.length, "host")];
  return h("div.cause",
    h("div.row", label, h("span.row.muted", notes.filter(Boolean).map((note) => h("span", note)), action)),
    cause && h("pre", { tabindex: 0 }, cause),
    hosts && hostLinks(hosts));
}
