// One host's result: its states with their diffs, or any other value as text.
import { fill, h } from "./dom.js";
import { duration, isFilled, outline, plural } from "./format.js";
import { badge } from "./marks.js";

const MOST_LINES = 2000;
const VERDICTS = {
  failed: ["bad", "Failed"],
  pending: ["warn", "Would change"],
  changed: ["changed", "Changed"],
  unchanged: ["good", "Unchanged"],
};

export function resultView({ states, value }) {
  if (!states) return output(outline(value));
  const notable = states.filter((state) => state.verdict !== "unchanged" || state.warnings.length);
  const quiet = states.length - notable.length;
  const box = h("div.stack");
  const show = (all) => fill(box,
    (all ? states : notable).map(stateView),
    quiet > 0 && h("div", h("button", { "data-key": "unchanged", onclick: () => show(!all) },
      `${all ? "Hide" : "Show"} ${plural(quiet, "unchanged state")}`)));
  return show(false);
}

function stateView(state) {
  const [tone, word] = VERDICTS[state.verdict];
  const { diff, ...rest } = isFilled(state.changes) ? state.changes : {};
  return h(`div.state.${tone}`,
    h("div.row", badge(tone, word), h("strong", state.id), h("code.muted", state.function),
      h("span.muted", duration(state.seconds))),
    state.comment && h("pre.muted", state.comment),
    state.warnings.map((text) => h("div.warning", badge("warn", "Warning"), h("pre", text))),
    diff !== undefined && diffView(outline(diff)),
    isFilled(rest) && output(outline(rest)));
}

const output = (text) => h("pre.output", { tabindex: 0 }, text || h("span.muted", "No output"));

export function diffView(text) {
  const lines = text.trimEnd().split("\n");
  if (lines.length > MOST_LINES) return output(text);
  const body = lines[0].startsWith("---") && lines[1]?.startsWith("+++") ? lines.slice(2) : lines;
  const tones = { "+": "good", "-": "bad", "@": "idle" };
  return h("pre.output.diff", { tabindex: 0 },
    body.map((line) => h(`span.${tones[line[0]] ?? "plain"}`, line || " ")));
}
