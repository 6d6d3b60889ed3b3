import { h } from "./dom.js";
import { link, plural } from "./format.js";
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
  stale_pillar: "Pillar does not render",
  schedule_failing: "Schedule failing",
  schedule_overdue: "Schedule overdue",
  device: "Device fault",
};

export const problemBadge = ({ kind, health }) => badge(HEALTH[health], KINDS[kind] ?? kind);

/** One cause, with the hosts that share it. */
export const causeItem = (label, { cause, hosts, jid }) =>
  h("div.cause",
    h("div.row", label, h("span.muted",
      jid && [h("a", { href: link("job", { id: jid }) }, "Open job"), hosts && " · "],
      hosts && plural(hosts.length, "host"))),
    cause && h("pre", cause),
    hosts && hostLinks(hosts));
