// Running a command: see the hosts, try it dry where that is possible, confirm, run.
import { draft, keepDraft, remember } from "../address.js";
import { fill, h } from "../dom.js";
import { link, number, plural } from "../format.js";
import { launch, resumeLaunch } from "../launch.js";
import { badge } from "../marks.js";
import { isUnderWay, jobReport } from "../report.js";
import { TARGET_TYPES, lookUp } from "../targets.js";
import { button, card, choice, confirmed, field, heading, hostLinks, notice } from "../widgets.js";

const COMMON = ["state.apply", "test.ping", "cmd.run", "grains.items", "service.status", "saltutil.refresh_pillar"];
const GROUPS = {
  connected: ["good", "connected"],
  offline: ["away", "not connected, and will not get it"],
  undecided: ["busy", "left for their own site to judge"],
  unjudged: ["warn", "left out, for lack of grains or pillar"],
  unknown: ["warn", "not known to this master"],
};

export default function run({ signal, query }) {
  const [hosts, status, report] = [h("div.pad.stack", { "aria-live": "polite" }), h("div.stack"), h("div.stack")];
  const [dry, real, hint] = [h("button", { onclick: singleClick }, "Dry run"), h("button", { onclick: singleClick }), h("span.muted.grow")];
  const inputs = commandFields(query);
  const form = h("form.pad.stack", { oninput: edited, onsubmit }, inputs, status, h("div.row", hint, dry, real));
  const command = () => Object.fromEntries([...inputs.elements].map(({ name, value }) => [name, value.trim()]));

  // Any edit ends the attempt, and with it the preview and the dry run.
  let attempt = new AbortController();
  let preview, isBusy;
  let trial; // the dry run: { isOver, counts }
  signal.addEventListener("abort", () => attempt.abort());
  const reached = () => (preview ? preview.connected.length + preview.undecided.length : 0);
  const answered = () => (trial?.isOver ? (trial.counts.succeeded ?? 0) + (trial.counts.failed ?? 0) : 0);

  function drawButtons() {
    const [isTrying, needsTrial] = [trial && !trial.isOver, preview?.has_dry_run && !answered()];
    inputs.disabled = isBusy;
    dry.hidden = preview?.has_dry_run === false;
    dry.type = dry.hidden ? "button" : "submit"; // Enter presses the first that submits
    dry.disabled = isBusy || !reached() || isTrying;
    real.disabled = isBusy || !reached() || needsTrial;
    dry.className = needsTrial || !preview ? "primary" : "";
    real.className = needsTrial || !preview ? "" : "primary";
    real.textContent = reached() ? `Run on ${plural(reached(), "host")}` : "Run";
    hint.textContent = !reached() ? "" : isTrying ? "The dry run has not ended yet."
      : needsTrial ? "The dry run comes first." : dry.hidden ? "This function has no dry run." : "";
  }

  function edited() {
    const { arguments: words, ...shareable } = command();
    remember(shareable);
    keepDraft({ arguments: words });
    fill(status);
    startOver();
  }

  function startOver() {
    attempt.abort();
    attempt = new AbortController();
    preview = trial = null;
    fill(report);
    drawButtons();
    hosts.ariaBusy = Boolean(command().target); // the hosts that it shows are those of the last command
    if (!command().target) return fill(hosts, h("p.muted", "Type a target to see which hosts it means."));
    lookUp(attempt.signal, command(), (found) => {
      preview = found instanceof Error ? null : found;
      hosts.ariaBusy = false;
      fill(hosts, preview ? matches(preview) : notice("bad", found.message));
      drawButtons();
    });
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (!preview || isBusy) return;
    const order = { ...command(), previewed: preview.stamp, offline: preview.offline, dry_run: event.submitter === dry };
    if (order.dry_run || (await confirm(order))) await follow(launch(signal, status, order));
  }

  async function follow(launching) {
    isBusy = true;
    drawButtons();
    try {
      const order = await launching;
      if (!order || signal.aborted) startOver();
      else if (order.dry_run && order.previewed === preview?.stamp) showTrial(order.jid);
      else location.hash = link("job", { id: order.jid });
    } catch (error) {
      startOver();
      fill(status, notice("bad", error.message));
    }
    isBusy = false;
    drawButtons();
  }

  const confirm = (order) => confirmed(`Run this on ${plural(reached(), "host")}?`, [
    h("pre.output", { tabindex: 0 }, `${order.function} ${order.arguments}`),
    h("p.muted.clamp", "Target: ", h("code", order.target), ` (${order.target_type})`),
    order.offline.length > 0 && notice("warn", `${plural(order.offline.length, "host")} that the preview shows as not connected will not get it, even if back.`),
    trial?.counts.failed && notice("warn", `The dry run failed on ${plural(trial.counts.failed, "host")}.`),
    trial && answered() < preview.connected.length && notice("warn", `The dry run gave no result for ${plural(preview.connected.length - answered(), "host")}.`),
  ], "Run now");

  function showTrial(jid) {
    const mine = (trial = { isOver: false });
    fill(status);
    fill(report, h("h2", "Dry run"), jobReport(attempt.signal, jid, (job) => {
      Object.assign(mine, { isOver: !isUnderWay(job), counts: job.counts });
      drawButtons();
    }));
  }

  startOver();
  if (draft().unanswered) follow(resumeLaunch(signal, status));
  const again = button("Look again", () => isBusy || startOver());
  return [heading("Run a command"), h("div.columns", card("Command", form), card("Hosts that match", hosts, again)), report];
}

/** A quick dry run can end between the two clicks of a double click. */
const singleClick = (event) => event.detail > 1 && event.preventDefault();

function commandFields(query) {
  const text = (name, more) => h("input.mono", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...more });
  return h("fieldset.stack",
    h("div.pair",
      field("Target", text("target", { value: query.target, placeholder: "web*", required: true })),
      field("Match by", choice({ name: "target_type" }, TARGET_TYPES, query.target_type))),
    field("Function", text("function", { value: query.function ?? "state.apply", list: "functions", required: true })),
    h("datalist", { id: "functions" }, COMMON.map((value) => h("option", { value }))),
    field("Arguments", text("arguments", { value: draft().arguments, placeholder: "As on the command line" })));
}

function matches(found) {
  const groups = Object.entries(GROUPS).filter(([name]) => found[name].length);
  if (!groups.length) return notice("warn", "No host matches, among those that your account may see.");
  return groups.map(([name, [tone, words]]) =>
    h("div.band", badge(tone, `${number(found[name].length)} ${words}`), hostLinks(found[name], 20)));
}
