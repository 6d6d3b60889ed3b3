// A plan to read and approve. Each host refuses it by itself if it has changed since.
import { draft } from "../address.js";
import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { isFilled, jobLink, moment, number, outline, plural, sentence } from "../format.js";
import { commandLine, jobTable, starter } from "../history.js";
import { launch, resumeLaunch } from "../launch.js";
import { badge } from "../marks.js";
import { isUnderWay } from "../report.js";
import { diffView } from "../result.js";
import { watch } from "../watch.js";
import { blank, card, confirmed, facts, heading, hostLink, hostLinks, notice, paged } from "../widgets.js";

const TONES = { planned: "changed", dependent: "warn", unplannable: "warn", failing: "bad", unchanged: "good" };

export default function plan({ signal, query: { id = "" } }) {
  const status = h("div.stack");
  const [groupsExtent, missingExtent] = [{ count: 10 }, { count: 10 }];
  let isBusy = false;

  async function follow(start) {
    if (isBusy) return;
    isBusy = true;
    try {
      const order = await start();
      if (order && !signal.aborted) location.hash = jobLink(order.jid);
    } catch (error) {
      fill(status, notice("bad", error.message));
    }
    isBusy = false;
  }

  async function send(hosts, isDry) {
    const command = { target: hosts.join(","), target_type: "list", function: "state.apply", arguments: `plan=${id}` };
    const { stamp, offline } = await post("preview", command);
    const isWanted = isDry || (await confirmed(`Apply this plan on ${plural(hosts.length, "host")}?`, [
      h("p", "A host that has changed since the plan was made refuses it, and stays as it is."),
      offline.length > 0 && notice("warn", `${plural(offline.length, "host")} will not get it, for lack of a link.`),
    ], "Apply now"));
    return isWanted && launch(signal, status, { ...command, previewed: stamp, offline, dry_run: isDry });
  }

  function draw(found) {
    const applied = new Set(found.applied.flatMap((job) => job.hosts));
    const waiting = found.groups.flatMap((group) => group.hosts).filter((host) => !applied.has(host));
    const hasExpired = Boolean(found.expires) && new Date(found.expires) <= Date.now();
    const disabled = !waiting.length || hasExpired || isUnderWay(found) || found.applied.some(isUnderWay);
    const missing = Object.entries(found.no_plan);
    return [
      heading(commandLine(found),
        ["On ", h("code", found.target), ` · by ${starter(found)} · `, moment(found.created),
          found.expires && [hasExpired ? " · expired " : " · expires ", moment(found.expires)], " · ", h("code", found.jid)],
        h("button", { disabled, onclick: () => follow(() => send(waiting, true)) }, "Check that it is current"),
        h("button.primary", { disabled, onclick: () => follow(() => send(waiting, false)) },
          waiting.length ? `Apply on ${plural(waiting.length, "host")}` : "Apply")),
      status,
      isUnderWay(found) && notice("busy", "Some hosts are still planning."),
      hasExpired && waiting.length > 0 && notice("warn", "This plan has expired. Make a new one."),
      found.applied.length > 0 && card(`Applied on ${plural(applied.size, "host")}`, jobTable(found.applied, { brief: true })),
      missing.length > 0 && card(`No plan on ${plural(missing.length, "host")}`, paged(missing, missingExtent, (some) =>
        h("div.pad", facts(some.map(([host, cause]) => [hostLink(host), h("pre", cause)]))))),
      paged(found.groups, groupsExtent, (some) => h("div.stack", some.map(groupView))),
    ];
  }

  if (draft().unanswered) follow(() => resumeLaunch(signal, status));
  return watch(signal, () => get("plan", { id }), draw, (found) => (isUnderWay(found) ? 1 : 5));
}

const groupView = ({ hosts, summary, states }) => card(`The plan for ${plural(hosts.length, "host")}`,
  h("div.pad.stack", hostLinks(hosts, 20), states.length ? states.map(stateView) : blank("good", "Nothing would change")),
  h("span.badges", Object.entries(summary).map(([kind, count]) => count > 0 && badge(TONES[kind] ?? "idle", `${number(count)} ${kind}`))));

function stateView(state) {
  const kind = state.verdict === "failed" && state.mark !== "dependent" ? "failing" : state.mark;
  const tone = TONES[kind] ?? "idle";
  const { diff, ...rest } = isFilled(state.changes) ? state.changes : {};
  return h(`div.state.${tone}`,
    h("div.row", badge(tone, sentence(kind || "unknown")), h("strong", state.id), h("code.muted", state.function)),
    state.reason && h("p", state.reason),
    state.comment && h("pre.muted", state.comment),
    diff !== undefined && diffView(outline(diff)),
    isFilled(rest) && h("pre.output", { tabindex: 0 }, outline(rest)),
    Object.entries(state.new_files ?? {}).map(([path, text]) => [h("code", path), diffView(text.trimEnd().replace(/^/gm, "+"))]));
}
