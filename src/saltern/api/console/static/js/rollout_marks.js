// The tones of a rollout's states, and of its hosts'.
import { h } from "./dom.js";
import { number, sentence } from "./format.js";
import { badge } from "./marks.js";

export const ROLLOUT_TONES = {
  running: "busy", undoing: "busy", finishing: "busy", paused: "warn", done: "good",
  halted: "bad", refused: "bad", aborted: "away", undone: "changed",
};

/** The worst first. */
const HOST_TONES = {
  undo_failed: "bad", failed: "bad", undone: "changed", applying: "busy", applied: "busy", healthy: "good", waiting: "idle",
};

export const rolloutBadge = (state) => badge(ROLLOUT_TONES[state] ?? "idle", sentence(state));
export const hostBadge = (state) => badge(HOST_TONES[state] ?? "idle", sentence(state));

/** The states that occur in `counts`, the worst first. */
export const hostStates = (counts) => Object.keys(HOST_TONES).filter((state) => counts[state]);

export const hostTally = (counts) => h("span.badges", hostStates(counts).map((state) =>
  badge(HOST_TONES[state], `${number(counts[state])} ${state.replaceAll("_", " ")}`)));
