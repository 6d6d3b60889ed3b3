import { get } from "../api.js";
import { h } from "../dom.js";
import { moment, plural } from "../format.js";
import { hostGrid } from "../grid.js";
import { badge } from "../marks.js";
import { watch } from "../watch.js";
import { blank, heading } from "../widgets.js";

const GRID_AREA = 25_000; // small, since this page is about the links

export default function topology({ signal }) {
  const draw = (top) => h("div.card.scroll", { tabindex: 0, role: "group", "aria-label": "Links" }, children(top).length
    ? h("div.pad", branch(top, h("div.node.root",
      h("small", "Master"), h("strong.name", location.hostname), h("small", `Saltern ${top.version}`))))
    : blank("idle", "Nothing is below this master", "Syndics, minions and devices appear once their keys are accepted."));
  return [
    heading("Topology", "How this master reaches each host. A dashed line is a link that is down."),
    watch(signal, () => get("topology"), draw, 10),
  ];
}

const branch = (site, node) =>
  h("div.branch", node, children(site).length > 0 && h("ul", children(site).map((draw) => draw())));

/** A function that draws each child of a site. */
function children(site) {
  const groups = [[site.devices, "proxied device"], [site.minions, "minion"]];
  return [
    ...site.syndics.map((below) => () => syndic(below)),
    ...groups.filter(([hosts]) => size(hosts)).map(([hosts, noun]) => () => leaves(hosts, noun)),
  ];
}

const size = (hosts) => Object.values(hosts).flat().length;

const leaves = (hosts, noun) =>
  h("li", h("div.node.leaves", h("strong", plural(size(hosts), noun)), hostGrid(hosts, 12, GRID_AREA)));

function syndic(site) {
  const latency = site.round_trip_ms === null ? "" : `, ${site.round_trip_ms} ms`;
  return h(site.connected ? "li" : "li.cut", branch(site, h("div.node",
    h("small", "Syndic"),
    h("strong.name", site.id),
    site.connected ? badge("good", `Linked${latency}`) : badge("bad", "Link down"),
    h("small", site.connected ? `Saltern ${site.version}` : ["Went down ", moment(site.since)]),
    site.cause && h("small", site.cause))));
}
