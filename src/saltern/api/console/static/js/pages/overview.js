import { remember } from "../address.js";
import { get } from "../api.js";
import { causeItem, hiddenFacts, problemBadge } from "../causes.js";
import { fill, h } from "../dom.js";
import { link, number, plural } from "../format.js";
import { hostGrid } from "../grid.js";
import { HEALTH, healthBadge, mark } from "../marks.js";
import { TARGET_TYPES, lookUp } from "../targets.js";
import { watch } from "../watch.js";
import { blank, card, choice, heading, notice, paged, searchBox } from "../widgets.js";

const BY_NAME = "name";
const EXAMPLES = { grain: "os:Debian", label: "tier:gold", compound: "web* and G@os:Debian", glob: "web*", list: "web1, web2" };

export default function overview({ signal, query }) {
  const [top, counts, grid, causes] = [h("div"), h("div.counts"), h("div.stack.pad"), h("div")];
  const filter = searchBox("Find a host", { value: query.find, class: "grow", oninput: edited });
  const kind = choice({ "aria-label": "Find by", oninput: edited }, [BY_NAME, ...TARGET_TYPES], query.by);
  const page = h("div.stack", top, counts, h("div.columns",
    card("Hosts", grid, h("div.row.finder", { role: "search" }, filter, kind)), card("Failures by cause", causes)));
  const extent = { count: 6 };
  const isTarget = () => kind.value !== BY_NAME && filter.value.trim();
  let [only, looking] = [query.health in HEALTH ? query.health : null, new AbortController()];
  let fleet, found; // `found` is the target's preview or its error, once that has come

  function edited() {
    remember({ find: filter.value, by: kind.value !== BY_NAME && kind.value });
    found = null;
    search();
  }

  function search() {
    filter.placeholder = EXAMPLES[kind.value] ?? "Find a host";
    looking.abort();
    looking = new AbortController();
    drawHosts();
    if (!isTarget()) return;
    lookUp(AbortSignal.any([signal, looking.signal]), { target: isTarget(), target_type: kind.value }, (answer) => {
      found = answer;
      drawHosts();
    });
  }

  function drawHosts() {
    fill(counts, Object.keys(HEALTH).filter((health) => health !== "unchecked" || fleet.hosts.unchecked.length).map(count));
    if (isTarget() && !found) return fill(grid, h("p.loading", "Looking…"));
    if (isTarget() && found instanceof Error) return fill(grid, notice("bad", found.message));
    const text = filter.value.trim().toLowerCase();
    const meant = isTarget() && new Set([...found.connected, ...found.offline, ...found.undecided]);
    const wanted = Object.entries(fleet.hosts)
      .filter(([health]) => !only || health === only)
      .map(([health, ids]) => [health, ids.filter((id) => (meant ? meant.has(id) : id.toLowerCase().includes(text)))]);
    const ids = wanted.flatMap(([, some]) => some);
    fill(grid,
      (only || text) && ids.length > 0 ? runOffer(ids) : null,
      meant && found.undecided.length > 0 && notice("warn", `Only their own site can tell whether ${plural(found.undecided.length, "host")} of these match.`),
      meant && found.unjudged.length > 0 && notice("warn", `Left out for lack of grains or pillar: ${plural(found.unjudged.length, "host")}.`),
      ids.length ? hostGrid(Object.fromEntries(wanted), only || text ? 300 : 40)
        : blank("idle", "No host fits", "Change the search, or choose another count above."));
  }

  function runOffer(ids) {
    // A list would take in the hosts that their site would have left out.
    if (only && isTarget() && found.undecided.length) return null;
    const target = isTarget() && !only ? { target: isTarget(), target_type: kind.value } : { target: ids.join(), target_type: "list" };
    return h("div.heading", h("span.muted", { role: "status" }, `${plural(ids.length, "host")} found`),
      h("a.button", { href: link("run", target) }, "Run on these hosts"));
  }

  function count(health) {
    const { length } = fleet.hosts[health];
    function onclick() {
      only = only === health ? null : health;
      remember({ health: only });
      drawHosts();
    }
    return h(`button.count${length ? "" : ".none"}`,
      { onclick, "data-key": health, "aria-pressed": String(only === health) },
      healthBadge(health), h("strong", number(length)));
  }

  function draw(latest) {
    fleet = latest;
    const total = Object.values(fleet.hosts).flat().length;
    if (!total) return [heading("Fleet"), h("div.card", noHosts(fleet))];
    fill(top, verdict(fleet, total));
    search();
    fill(causes, fleet.causes.length
      ? paged(fleet.causes, extent, (some) => some.map((each) => causeItem(problemBadge(each), each)))
      : fleet.is_limited ? blank("idle", "You can see no failure", "Failures that your account may not see are not listed.")
      : blank("good", "Nothing is failing", "Failed highstates, schedules, pillars and devices would be grouped here."));
    return page;
  }

  return watch(signal, () => get("fleet"), draw);
}

function verdict({ hosts, causes, converged, hidden, is_limited: isLimited }, total) {
  const unwell = total - hosts.healthy.length - hosts.unchecked.length;
  const tone = hosts.failing.length ? "bad" : unwell ? "warn" : isLimited ? "idle" : "good";
  const title = unwell ? `${number(unwell)} of ${plural(total, "host")} ${unwell === 1 ? "needs" : "need"} attention`
    : isLimited ? `You can see ${plural(total, "host")}`
    : total === 1 ? "The one host is well" : `All ${number(total)} hosts are well`;
  const detail = [
    unwell && plural(causes.length, "cause"),
    `${number(total - hosts.offline.length)} connected`,
    !hidden.includes("highstate") && `${number(converged)} passed their last highstate`,
    hidden.length && `Hidden from you on some or all: ${hiddenFacts(hidden)}`,
  ];
  return heading([mark(tone), title], detail.filter(Boolean).join(" · "),
    h("a.button", { href: link("run") }, "Run a command"));
}

const noHosts = ({ is_limited: isLimited }) => (isLimited
  ? blank("idle", "You can see no host", "There may be hosts that your account may not see.")
  : blank("idle", "No hosts yet", "Point a minion at this master and accept its key, and it will appear here.",
    h("a.button.primary", { href: link("keys") }, "See pending keys")));
