import { fill, h } from "../dom.js";
import { moment } from "../format.js";
import { commandLine, starter } from "../history.js";
import { jobReport } from "../report.js";
import { heading } from "../widgets.js";

export default function job({ signal, query }) {
  const top = h("div", heading("Job", h("code", query.id)));
  const describe = (job) => fill(top, heading(
    h("span.clip", { title: commandLine(job) }, commandLine(job)),
    [
      "On ", h("code", job.target), job.target_type !== "glob" && ` (${job.target_type})`,
      ` · by ${starter(job)} · `, moment(job.created), " · ", h("code", job.jid),
    ]));
  return [top, jobReport(signal, query.id ?? "", describe)];
}
