// Running a command: see the hosts, try it dry where that is possible, confirm, run.
import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { link, number, plural } from "../format.js";
import { badge } from "../marks.js";
import { isUnderWay, jobReport } from "../report.js";
import { card, confirmed, field, heading, hostLinks, notice } from "../widgets.js";

const TARGET_TYPES = ["glob", "list", "grain", "compound", "nodegroup", "label", "pcre", "ipcidr", "pillar"];
const COMMON = ["state.apply", "test.ping", "cmd.run", "grains.items", "service.status", "saltutil.refresh_pillar"];
const GROUPS = {
  connected: ["good", "connected"],
  offline: ["away", "not connected, and will not get it"],
  undecided: ["busy", "left for their own site to judge"],
  unjudged: ["warn", "left out, for lack of grains or pillar"],
};
const TYPING_MS = 250;

export default function run({ signal, query }) {
  const [hosts, status, trial] = [h("div.pad.stack", { "aria-live": "polite" }), h("div.stack"), h("div.stack")];
  const [dry, real, hint] = [h("button", "Dry run"), h("button"), h("span.muted.grow")];
  const text = (name, more) => h("input.mono", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...more });
  const form = h("form.pad.stack", { oninput: startOver, onsubmit },
    h("div.pair",
      field("Target", text("target", { value: query.target, placeholder: "web*", required: true })),
      field("Match by", h("select", { name: "target_type" }, TARGET_TYPES.map((type) =>
        h("option", { selected: type === query.target_type }, type))))),
    field("Function", text("function", { value: "state.apply", list: "functions", required: true })),
    h("datalist", { id: "functions" }, COMMON.map((value) => h("option", { value }))),
    field("Arguments", text("arguments", { placeholder: "As on the command line" })),
    status,
    h("div.row", hint, dry, real));
  const command = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));

  // Any edit ends the attempt, and with it the preview and the dry run.
  let attempt = new AbortController();
  let preview, outcome, isBusy;
  signal.addEventListener("abort", () => attempt.abort());
  const reached = () => (preview ? preview.connected.length + preview.undecided.length : 0);

  function drawButtons() {
    const needsTrial = preview?.has_dry_run && !outcome;
    dry.hidden = preview?.has_dry_run === false;
    dry.disabled = isBusy || !reached() || dry.hidden;
    real.disabled = isBusy || !reached() || needsTrial;
    dry.className = needsTrial || !preview ? "primary" : "";
    real.className = needsTrial || !preview ? "" : "primary";
    real.textContent = reached() ? `Run on ${plural(reached(), "host")}` : "Run";
    hint.textContent = !reached() ? "" : needsTrial ? "The dry run comes first." : dry.hidden ? "This function has no dry run." : "";
  }

  function startOver() {
    attempt.abort();
    const mine = (attempt = new AbortController());
    preview = outcome = null;
    fill(trial);
    fill(status);
    drawButtons();
    if (!command().target) return fill(hosts, h("p.muted", "Type a target to see which hosts it means."));
    setTimeout(() => mine.signal.aborted || look(mine.signal), TYPING_MS);
  }

  async function look(current) {
    const found = await post("preview", command()).catch((error) => error);
    if (current.aborted) return;
    if (found instanceof Error) return fill(hosts, notice("bad", found.message));
    preview = found;
    fill(hosts, matches(found));
    drawButtons();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (!preview) return;
    const isDry = event.submitter === dry;
    const [current, order] = [attempt.signal, { ...command(), previewed: preview.stamp, dry_run: isDry }];
    if (!isDry && !(await confirm(order))) return;
    isBusy = true;
    drawButtons();
    try {
      const { jid } = await post("run", order);
      if (!isDry) location.hash = link("job", { id: jid });
      else if (!current.aborted) showTrial(current, jid);
    } catch (error) {
      startOver();
      fill(status, notice("bad", error.message));
    }
    isBusy = false;
    drawButtons();
  }

  const confirm = (order) => confirmed(`Run this on ${plural(reached(), "host")}?`, [
    h("pre.output", `${order.function} ${order.arguments}`),
    h("p.muted", "Target: ", h("code", order.target), ` (${order.target_type})`),
    outcome?.counts.failed && notice("warn", `The dry run failed on ${plural(outcome.counts.failed, "host")}.`),
  ], "Run now");

  function showTrial(current, jid) {
    outcome = null;
    fill(trial, h("h2", "Dry run"), jobReport(current, jid, (job) => {
      // One slow host should not hold up the rest for good, so any answer is enough.
      if (!isUnderWay(job) || job.counts.succeeded || job.counts.failed) outcome = job;
      drawButtons();
    }));
  }

  startOver();
  return [heading("Run a command"), h("div.columns", card("Command", form), card("Hosts that match", hosts)), trial];
}

function matches(found) {
  const groups = Object.entries(GROUPS).filter(([name]) => found[name].length);
  if (!groups.length) return notice("warn", "No host matches, among those that your account may see.");
  return groups.map(([name, [tone, words]]) =>
    h("div.band", badge(tone, `${number(found[name].length)} ${words}`), hostLinks(found[name], 20)));
}
