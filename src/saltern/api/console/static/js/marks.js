// Each tone has a shape of its own, so that colour is never the only sign.
import { h } from "./dom.js";
import { number, sentence } from "./format.js";

const DISC = "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1z";
const HOLE = "M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3z";

export const SHAPES = {
  good: `${DISC}M7 11.5 3.8 8.3 5 7.1l2 2 4-4 1.2 1.2z`,
  bad: "M2 1h12l1 1v12l-1 1H2l-1-1V2zM5.4 4.2 4.2 5.4 6.8 8l-2.6 2.6 1.2 1.2L8 9.2l2.6 2.6 1.2-1.2L9.2 8l2.6-2.6-1.2-1.2L8 6.8z",
  warn: "M8 .5 16 15H0zM7.2 5.5v5h1.6v-5zM7.2 11.7v1.6h1.6v-1.6z",
  away: DISC + HOLE,
  busy: `${DISC}M8 3v5h5a5 5 0 1 1-5-5z`,
  changed: "M8 .5 15.5 8 8 15.5.5 8z",
  idle: "M3 7h10v2H3z",
};

/** A host's health, the worst first. */
export const HEALTH = { failing: "bad", offline: "away", warning: "warn", unchecked: "idle", healthy: "good" };

/** The states of a job's target, the worst first. */
export const STATES = {
  failed: "bad", killed: "bad", interrupted: "bad", lost: "warn", unknown: "warn",
  running: "busy", sent: "busy", queued: "busy", expired: "away", unreachable: "away",
  no_such_job: "warn", succeeded: "good",
};

export function mark(tone) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("mark", tone);
  path.setAttribute("d", SHAPES[tone]);
  svg.append(path);
  return svg;
}

export const badge = (tone, text) => h(`span.badge.${tone}`, mark(tone), text);
export const healthBadge = (health) => badge(HEALTH[health], sentence(health));
export const stateBadge = (state) => badge(STATES[state] ?? "idle", sentence(state));

/** The states that occur in `counts`, the worst first. */
export const occurring = (counts) => Object.keys(STATES).filter((state) => counts[state]);

export const tally = (counts) =>
  h("span.badges", occurring(counts).map((state) =>
    badge(STATES[state], `${number(counts[state])} ${state.replaceAll("_", " ")}`)));
