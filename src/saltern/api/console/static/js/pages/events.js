import { draft, keepDraft } from "../address.js";
import { follow } from "../api.js";
import { fill, h } from "../dom.js";
import { link, outline, plural } from "../format.js";
import { badge, mark } from "../marks.js";
import { blank, heading, notice, searchBox } from "../widgets.js";

const KEPT = 300;
const REDRAW_MS = 250; // a storm of events costs four redraws a second

export default function events({ signal, query }) {
  const tag = query.tag || "*";
  const [list, state] = [h("div.list"), h("span", { role: "status" })];
  const quiet = blank("idle", "Listening", "Events appear here as they reach the master. Earlier ones are not kept.");
  const pause = h("button", { type: "button", "aria-pressed": "false", onclick: togglePause }, "Pause");
  let [waiting, isPaused, isLinked] = [[], false, null];
  let gapEnd; // where the latest gap's row says when it ended

  function togglePause() {
    isPaused = !isPaused;
    pause.setAttribute("aria-pressed", isPaused);
  }

  function redraw() {
    const [tone, text] = isLinked === false ? ["bad", "Reconnecting; events are being missed"]
      : isPaused ? ["idle", `Paused, ${plural(waiting.length, "event")} held`]
      : isLinked ? ["good", "Live"] : ["idle", "Connecting"];
    if (state.textContent !== text) fill(state, badge(tone, text));
    if (isPaused || !waiting.length) return;
    list.prepend(...waiting.reverse().map((each) => each.row ?? eventRow(each)));
    waiting = [];
    while (list.children.length > KEPT) list.lastChild.remove();
    quiet.hidden = true;
  }

  function take(event) {
    if (waiting.push({ ...event, seen: new Date() }) > KEPT) waiting.shift();
  }

  function onLink(linked) {
    if (linked) gapEnd?.replaceChildren(clock(new Date()));
    else if (isLinked) {
      gapEnd = h("span", "now");
      take({ row: h("div.pad", notice("warn", h("strong", "Gap. "), "Events from ", clock(new Date()), " until ", gapEnd, " are missing: there was no link to the master.")) });
    }
    isLinked = linked;
  }

  function onsubmit(event) {
    event.preventDefault();
    keepDraft({ tag: null });
    location.hash = link("events", Object.fromEntries(new FormData(event.target)));
  }

  follow(signal, tag, take, onLink);
  const timer = setInterval(redraw, REDRAW_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  return [
    heading("Events", `The latest ${KEPT} since this page was opened, newest first.`, state),
    h("form.row", { role: "search", onsubmit },
      searchBox("Tag, as a glob: salt/job/*", { name: "tag", value: draft().tag ?? query.tag, class: "grow", oninput: ({ target }) => keepDraft({ tag: target.value }) }),
      h("button", "Filter"), pause),
    h("div.card", quiet, list),
  ];
}

const clock = (date) => h("time", { title: date.toISOString() }, date.toLocaleTimeString("en-GB"));

function eventRow({ tag, data, seen }) {
  const gist = ["fun", "act", "state", "id", "user"].map((name) => data[name]).filter((value) => typeof value === "string");
  const isFailure = data.success === false || /\/(failed|overdue|missed|invalid)$/.test(tag);
  const details = h("details.event", h("summary",
    h("span.muted.mono", clock(seen)),
    mark(isFailure ? "bad" : data.success === true ? "good" : "idle"),
    h("code.name", tag),
    h("span.grow.clip.muted", gist.join(" · "))));
  details.addEventListener("toggle", () => details.append(h("pre.output", { tabindex: 0 }, outline(data))), { once: true });
  return details;
}
