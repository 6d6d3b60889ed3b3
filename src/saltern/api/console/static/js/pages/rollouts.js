import { get } from "../api.js";
import { h } from "../dom.js";
import { link, moment } from "../format.js";
import { hostTally, rolloutBadge } from "../rollout_marks.js";
import { watch } from "../watch.js";
import { blank, heading, table } from "../widgets.js";

const row = ({ id, state, target, counts, user, started }) => [
  h("a.name", { href: link("rollout", { id }) }, id),
  rolloutBadge(state),
  h("code.clamp", target),
  hostTally(counts),
  h("span.name", user),
  moment(started),
];

export default function rollouts({ signal }) {
  const draw = (listed) => h("div.card", listed.length
    ? table(["Rollout", "State", "Target", "Hosts", "User", "Started"], listed.map(row))
    : blank("idle", "No rollouts yet", "Start one with salt-run rollout.start."));
  return [
    heading("Rollouts", "Changes that go to one wave of hosts after another, and halt at the first sign of harm."),
    watch(signal, () => get("rollouts"), draw),
  ];
}
