import { get } from "../api.js";
import { h } from "../dom.js";
import { link, moment } from "../format.js";
import { commandLine, starter } from "../history.js";
import { tally } from "../marks.js";
import { watch } from "../watch.js";
import { blank, heading, table } from "../widgets.js";

const row = (job) => [
  h("a.clamp.mono", { href: link("plan", { id: job.jid }) }, commandLine(job)),
  h("span.clamp.mono", { title: job.target }, job.target),
  tally(job.counts),
  h("span.clamp.muted", starter(job)),
  h("span.muted", moment(job.created)),
];

const draw = ({ jobs }) => h("div.card", jobs.length
  ? table(["Plan", "Target", "Planning", "By", "Made"], jobs.map(row))
  : blank("idle", "There is no plan", "A plan shows what a state run would do, and can then be applied exactly."));

export default function plans({ signal }) {
  return [
    heading("Plans", "The latest, to read and approve", h("a.button", { href: link("run", { function: "state.plan" }) }, "Make a plan")),
    watch(signal, () => get("jobs", { function: "state.plan" }), draw),
  ];
}
