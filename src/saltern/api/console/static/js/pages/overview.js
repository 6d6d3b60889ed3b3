import { get } from "../api.js";
import { causeItem, problemBadge } from "../causes.js";
import { fill, h } from "../dom.js";
import { link, number, plural } from "../format.js";
import { hostGrid } from "../grid.js";
import { HEALTH, healthBadge, mark } from "../marks.js";
import { watch } from "../watch.js";
import { blank, card, heading, paged, searchBox } from "../widgets.js";

export default function overview({ signal }) {
  const [top, counts, grid, causes] = [h("div"), h("div.counts"), h("div.stack.pad"), h("div")];
  const filter = searchBox("Find a host", { oninput: drawHosts });
  const page = h("div.stack", top, counts,
    h("div.columns", card("Hosts", grid, filter), card("Failures by cause", causes)));
  const extent = { count: 6 };
  let fleet, only;

  function drawHosts() {
    const text = filter.value.trim().toLowerCase();
    const wanted = Object.entries(fleet.hosts)
      .filter(([health]) => !only || health === only)
      .map(([health, ids]) => [health, ids.filter((id) => id.toLowerCase().includes(text))]);
    const bands = hostGrid(Object.fromEntries(wanted), only || text ? 300 : 40);
    fill(grid, bands.length ? bands : blank("idle", "No host fits", "Change the search, or choose another count above."));
    fill(counts, Object.keys(HEALTH).map(count));
  }

  function count(health) {
    const { length } = fleet.hosts[health];
    function onclick() {
      only = only === health ? null : health;
      drawHosts();
    }
    return h(`button.count${length ? "" : ".none"}`,
      { onclick, "data-key": health, "aria-pressed": String(only === health) },
      healthBadge(health), h("strong", number(length)));
  }

  function draw(latest) {
    fleet = latest;
    const total = Object.values(fleet.hosts).flat().length;
    if (!total) return [heading("Fleet"), h("div.card", noHosts())];
    fill(top, verdict(fleet, total));
    drawHosts();
    fill(causes, fleet.causes.length
      ? paged(fleet.causes, extent, (some) => some.map((each) => causeItem(problemBadge(each), each)))
      : blank("good", "Nothing is failing", "Failed highstates, schedules, pillars and devices would be grouped here."));
    return page;
  }

  return watch(signal, () => get("fleet"), draw);
}

function verdict({ hosts, causes, converged }, total) {
  const unwell = total - hosts.healthy.length;
  const tone = hosts.failing.length ? "bad" : unwell ? "warn" : "good";
  const title = unwell
    ? `${number(unwell)} of ${plural(total, "host")} ${unwell === 1 ? "needs" : "need"} attention`
    : total === 1 ? "The one host is well" : `All ${number(total)} hosts are well`;
  const detail = [
    unwell && plural(causes.length, "cause"),
    `${number(total - hosts.offline.length)} connected`,
    `${number(converged)} passed their last highstate`,
  ];
  return heading([mark(tone), title], detail.filter(Boolean).join(" · "),
    h("a.button", { href: link("run") }, "Run a command"));
}

const noHosts = () =>
  blank("idle", "No hosts yet", "Point a minion at this master and accept its key, and it will appear here.",
    h("a.button.primary", { href: link("keys") }, "See pending keys"));
