import { remember } from "../address.js";
import { get } from "../api.js";
import { reviewGrains } from "../approval.js";
import { causeItem, hiddenFacts, problemBadge } from "../causes.js";
import { runChart } from "../chart.js";
import { fill, h } from "../dom.js";
import { isFilled, jobLink, link, moment, outline, plural, sentence } from "../format.js";
import { jobTable } from "../history.js";
import { HEALTH, badge, mark } from "../marks.js";
import { timetable } from "../timetable.js";
import { watch } from "../watch.js";
import { blank, button, card, facts, heading, searchBox } from "../widgets.js";

const HEADLINE_GRAINS = ["os", "osrelease", "kernelrelease", "vendor", "model", "ipv4", "num_cpus", "mem_total", "role", "salternversion"];
const ORIGINS = { tree: "The tree", pillar: "The pillar", other_files: "Only other states' files", drift: "The host itself (drift)" };
const DEVICE_TONES = { up: "good", connecting: "busy" };

export default function host({ signal, query: { id = "", grain } }) {
  const [top, outcome, problems, status] = [h("div"), h("div.stack"), h("div.stack"), h("div.pad")];
  let page; // made once the host is known to exist

  const review = () => reviewGrains(id, outcome).then(watched.refresh);
  const problem = (each, { highstate }) => causeItem(problemBadge(each),
    { ...each, host: id, jid: each.kind === "highstate_failed" && highstate?.jid },
    each.kind === "unapproved_grains" && button("Review the changes", review));

  function draw(found) {
    if (!found) {
      return h("div.card", blank("idle", `No host is called ${id}`, "Its key may be pending or deleted, or your account may not see it.",
        h("a.button", { href: link("") }, "See the fleet")));
    }
    fill(top, heading([mark(HEALTH[found.health]), id], sentence(found.health),
      h("a.button", { href: link("run", { target: id, target_type: "list" }) }, "Run a command here")));
    fill(problems, found.problems.length > 0 && card("Problems", h("div.list", found.problems.map((each) => problem(each, found)))));
    fill(status, standing(id, found));
    page ??= h("div.stack", top, outcome, problems, h("div.columns",
      h("div.stack", stateRuns(signal, id), recentJobs(signal, id), schedules(signal, id)),
      h("div.stack", card("Status", status), grains(signal, id, grain))));
    return page;
  }

  const watched = watch(signal, () => get("host", { id }), draw);
  return watched;
}

const treeName = ({ digest, commit }) => h("code", commit ? `${digest} (commit ${commit})` : digest);

const standing = (id, { connected, since, highstate, device, pin, hidden = [] }) => facts([
  ["Link", h("div.row", connected ? badge("good", "Connected") : badge("away", "Not connected"), since && moment(since))],
  device && ["Device", h("div.row", badge(DEVICE_TONES[device.state] ?? "bad", sentence(device.state || "unknown")), moment(device.since))],
  // The master hears of a change of state, and not of each attempt.
  new Date(device?.next_attempt) > Date.now() && ["Next attempt", moment(device.next_attempt)],
  ["Highstate", highstate
    ? h("div.row", highstate.result ? badge("good", "Passed") : badge("bad", "Failed"),
      h("a", { href: jobLink(highstate.jid, id) }, moment(highstate.finished)))
    : hidden.includes("highstate") ? "Hidden from your account" : "Never run"],
  highstate?.states && ["States", `${plural(highstate.states, "state")}, ${highstate.changed} changed, ${highstate.failed} failed`],
  highstate?.last_success && ["Last passed", moment(highstate.last_success)],
  highstate?.last_good && ["Last good tree", treeName(highstate.last_good)],
  highstate?.first_bad && ["First bad tree", treeName(highstate.first_bad)],
  ORIGINS[highstate?.origin] && ["What changed", [ORIGINS[highstate.origin], highstate.changed_files.map((path) => h("div", h("code", path)))]],
  pin && [pin.held ? "Held by" : "Pinned by", h("a", { href: link("rollout", { id: pin.rollout }) }, `Rollout ${pin.rollout}`)],
  hidden.length && ["Not checked", `Your account may not see its ${hiddenFacts(hidden)}.`],
]);

const stateRuns = (signal, minion) => card("State runs", watch(signal, () => get("runs", { minion }), (runs) =>
  (runs.length ? runChart(minion, runs) : h("p.pad.muted", "None is stored that you may see.")), 15));

const recentJobs = (signal, minion) => card("Recent jobs",
  watch(signal, () => get("jobs", { minion, limit: 8 }), ({ jobs }) =>
    (jobs.length ? jobTable(jobs, { brief: true, host: minion }) : blank("idle", "No stored job went to this host")), 10),
  h("a", { href: link("jobs", { minion }) }, "All its jobs"));

function schedules(signal, minion) {
  const drawTable = timetable(minion);
  return card("Schedules", watch(signal, () => get("schedules", { minion }), (found) =>
    (found.schedules.length
      ? h("div.list", drawTable(found.schedules), found.causes.map((each) => causeItem(problemBadge(each), { ...each, hosts: null })))
      : h("p.pad.muted", "This host has reported none that you may see.")), 15));
}

function grains(signal, id, search) {
  const box = h("div.pad");
  const filter = searchBox("Search all grains", { value: search, oninput });
  let known;

  function oninput() {
    remember({ grain: filter.value });
    draw(known);
  }

  function draw(latest) {
    known = latest;
    if (!isFilled(known)) return fill(box, h("p.muted", "It has reported none, or your account may not read them."));
    const text = filter.value.trim().toLowerCase();
    const all = Object.keys(known).sort().map((name) => [name, outline(known[name])]);
    const shown = all.filter(([name, value]) => (text ? `${name} ${value}`.toLowerCase().includes(text) : HEADLINE_GRAINS.includes(name)));
    const list = (pairs) => facts(pairs.map(([name, value]) => [name, h("pre", { tabindex: value.split("\n").length > 6 || value.length > 120 ? 0 : null }, value)]));
    return fill(box, h("div.stack",
      shown.length ? list(shown) : text && h("p.muted", "No grain fits."),
      !text && h("div", h("button", { onclick: () => fill(box, list(all)) }, `Show all ${all.length}`))));
  }

  return card("Grains", watch(signal, () => get("grains", { id }), draw, 30), filter);
}
