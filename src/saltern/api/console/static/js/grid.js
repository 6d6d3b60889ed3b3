// Hosts by health. A few are tiles with names; many are cells on one canvas.
import { h } from "./dom.js";
import { link, number, plural } from "./format.js";
import { HEALTH, SHAPES, healthBadge, mark } from "./marks.js";

const SMALLEST = 6;
const LARGEST = 18;

/** `hosts` has a list of ids for each health. Cells shrink to fit `area`, in square pixels. */
export function hostGrid(hosts, mostTiles, area = 150_000) {
  return Object.entries(HEALTH).filter(([health]) => hosts[health]?.length).map(([health, tone]) => {
    const ids = hosts[health];
    return h("div.band",
      h("h3", healthBadge(health), h("span.muted", number(ids.length))),
      ids.length <= mostTiles ? tiles(ids, tone) : cells(ids, tone, health, area));
  });
}

const tiles = (ids, tone) =>
  h("div.tiles", ids.map((id) =>
    h(`a.tile.${tone}`, { href: link("host", { id }) }, mark(tone), h("span.name", id))));

function cells(ids, tone, health, area) {
  const pitch = Math.max(SMALLEST, Math.min(LARGEST, Math.floor(Math.sqrt(area / ids.length))));
  const tip = h("div.tip", { "aria-live": "polite" });
  let columns = 1;
  let chosen = -1;
  const canvas = h("canvas", {
    tabindex: 0,
    role: "application",
    "data-key": health,
    "aria-label": `${plural(ids.length, `${health} host`)}. Arrow keys choose one, and Enter opens it.`,
    style: { height: "1px" },
    onpointermove: (event) => choose(indexAt(event)),
    onpointerleave: () => choose(-1),
    onfocus: () => choose(Math.max(chosen, 0)),
    onblur: () => choose(-1),
    onclick: (event) => open(indexAt(event)),
    onkeydown: press,
    onrepaint: paint,
  });
  const corner = (index) => [(index % columns) * pitch, Math.floor(index / columns) * pitch];

  function indexAt({ offsetX, offsetY }) {
    const column = Math.floor(offsetX / pitch);
    return column < columns ? Math.floor(offsetY / pitch) * columns + column : -1;
  }

  function open(index) {
    if (index in ids) location.hash = link("host", { id: ids[index] });
  }

  function press(event) {
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -Infinity, End: Infinity };
    if (event.key === "Enter") open(chosen);
    if (!(event.key in steps)) return;
    event.preventDefault();
    choose(Math.max(0, Math.min(ids.length - 1, chosen + steps[event.key])));
  }

  function choose(index) {
    if (index === chosen) return;
    chosen = index;
    tip.textContent = ids[index] ?? "";
    const [x, y] = corner(index);
    const left = Math.max(0, Math.min(x - tip.offsetWidth / 2, canvas.clientWidth - tip.offsetWidth));
    Object.assign(tip.style, { left: `${left}px`, top: `${y - 30}px` });
    paint();
  }

  function paint() {
    columns = Math.max(1, Math.floor(canvas.clientWidth / pitch));
    const height = Math.ceil(ids.length / columns) * pitch;
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const [pen, style] = [canvas.getContext("2d"), getComputedStyle(canvas)];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = style.color;
    const side = pitch - (pitch > 9 ? 2 : 1);
    const shape = new Path2D(SHAPES[tone]);
    ids.forEach((_, index) => {
      if (tone === "good") return pen.fillRect(...corner(index), side, side);
      pen.save();
      pen.translate(...corner(index));
      pen.scale(side / 16, side / 16);
      pen.fill(shape, "evenodd");
      pen.restore();
    });
    if (chosen in ids) {
      Object.assign(pen, { strokeStyle: style.caretColor, lineWidth: 2 });
      pen.strokeRect(...corner(chosen), side, side);
    }
  }

  const box = h(`div.cells.${tone}`, canvas, tip);
  new ResizeObserver(() => requestAnimationFrame(paint)).observe(box);
  return box;
}
