import { fill, h } from "../dom.js";
import { link, moment } from "../format.js";
import { commandLine, dryRunTag, starter } from "../history.js";
import { jobReport } from "../report.js";
import { heading } from "../widgets.js";

const place = ({ target, target_type: type }) => (type === "site"
  ? ["Published below the syndic ", h("code", target)]
  : ["On ", h("code", target), type !== "glob" && ` (${type})`]);

export default function job({ signal, query }) {
  const top = h("div", heading("Job", h("code", query.id)));
  const describe = (job) => fill(top, heading(
    [h("span", { class: commandLine(job).length > 80 && "mono" }, commandLine(job)), dryRunTag(job)],
    [place(job), ` · by ${starter(job)} · `, moment(job.created), " · ", h("code", job.jid)],
    job.function === "state.plan" && h("a.button", { href: link("plan", { id: job.jid }) }, "Read and approve")));
  return [top, jobReport(signal, query.id ?? "", describe, query)];
}
