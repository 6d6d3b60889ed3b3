import { get, post } from "../api.js";
import { causeItem } from "../causes.js";
import { fill, h } from "../dom.js";
import { moment, plural, sentence } from "../format.js";
import { mark } from "../marks.js";
import { ROLLOUT_TONES, hostBadge, hostStates, hostTally, rolloutBadge } from "../rollout_marks.js";
import { watch } from "../watch.js";
import { button, card, confirmed, facts, heading, hostLinks, notice, paged } from "../widgets.js";

const STEPS = {
  pin: "Pinning the trees", enter: "Starting", apply: "Applying", check: "Checking", soak: "Soaking",
  recheck: "Checking again", settle: "Ending", hold: "Undoing", undo: "Undoing", restore: "Undoing",
  release: "Releasing its hosts", cancel: "Releasing its hosts",
};

const isUnderWay = ({ state }) => state === "running" || state === "paused";
const some = ({ hosts }, test) => Object.values(hosts).some(test);

// A pause is harmless, and is wanted in a hurry, so it asks nothing.
const COMMANDS = {
  pause: { fits: ({ state }) => state === "running" },
  resume: {
    fits: ({ state, counts }) => state === "paused" || (state === "halted" && !counts.undone && !counts.undo_failed),
    effect: ({ state }) => (state === "halted"
      ? "The hosts that failed get the same change again. If they pass, it goes on to the later waves."
      : "It goes on to the next wave."),
  },
  abort: {
    fits: isUnderWay,
    effect: ({ settings }) => `No further host is changed. Those that have the change ${settings.undo ? "are undone" : "keep it"}.`,
  },
  undo: {
    fits: (rollout) => isUnderWay(rollout) || (!rollout.step && rollout.can_undo),
    effect: () => "No further host is changed, and the files that it changed are restored. Commands cannot be taken back.",
  },
  release: {
    fits: (rollout) => !rollout.step && some(rollout, (host) => host.pin),
    effect: () => "Its hosts get the master's trees again, so their next highstate applies whatever is there now.",
  },
};

export default function rollout({ signal, query: { id = "" } }) {
  const [outcome, extent] = [h("div.stack"), { count: 20 }];

  async function steer(verb, shown) {
    const { effect } = COMMANDS[verb];
    const name = sentence(verb);
    if (effect && !(await confirmed(`${name} this rollout?`, h("p.muted", effect(shown)), `${name} the rollout`))) return;
    await post("rollout", { id, verb }).then(() => fill(outcome), (error) => fill(outcome, notice("bad", error.message)));
    watched.refresh();
  }

  const draw = (shown) => [
    heading([mark(ROLLOUT_TONES[shown.state] ?? "idle"), `Rollout ${id}`], h("code", shown.target),
      Object.keys(COMMANDS).filter((verb) => COMMANDS[verb].fits(shown)).map((verb) => button(sentence(verb), () => steer(verb, shown)))),
    outcome,
    shown.cause && notice(ROLLOUT_TONES[shown.state] === "bad" ? "bad" : "warn", h("pre", shown.cause)),
    h("div.columns",
      h("div.stack", paged(shown.waves, extent, (waves) => h("div.stack", waves.map((names, index) => wave(shown, names, index + 1))))),
      h("div.stack", card("Status", h("div.pad", standing(shown))))),
  ].filter(Boolean);

  const watched = watch(signal, () => get("rollout", { id }), draw, ({ step }) => (step ? 1 : 10));
  return watched;
}

/** Its hosts, in one item for each state and cause. */
function wave({ hosts }, names, number) {
  const byState = Object.groupBy(names, (name) => hosts[name].state);
  const items = hostStates(byState).flatMap((state) =>
    [...Map.groupBy(byState[state], (name) => hosts[name].cause)].map(([cause, alike]) => ({ state, cause, alike })));
  const item = ({ state, cause, alike }) =>
    causeItem(hostBadge(state), { cause, hosts: alike, jid: hosts[alike[0]].jid, host: alike[0] });
  return card(`Wave ${number}`, paged(items, { count: 10 }, (first) => first.map(item)));
}

function standing({ state, step, wave: current, waves, soak_until, counts, hosts, user, started, settings }) {
  const pinned = Object.keys(hosts).filter((name) => hosts[name].pin);
  const code = (value) => h("code", typeof value === "string" ? value : JSON.stringify(value));
  return facts([
    ["State", rolloutBadge(state)],
    ["Wave", `${current} of ${waves.length}`],
    step && !(state === "paused" && step === "enter") && ["Now", [STEPS[step], soak_until && [", ending ", moment(soak_until)]]],
    ["Hosts", hostTally(counts)],
    ["Started", [moment(started), user && ` by ${user}`]],
    ["Applies", settings.mods.length ? code(settings.mods.join(", ")) : "A highstate"],
    settings.states && ["States from", code(settings.states)],
    settings.pillar && ["Pillar from", code(settings.pillar)],
    ["Check", settings.check.length ? code(settings.check.join(", ")) : "That hosts still answer"],
    ["Halts", `${settings.budget ? `If more than ${plural(settings.budget, "host")} fail` : "If any host fails"}${settings.undo ? ", and undoes" : ""}`],
    pinned.length > 0 && ["Pinned", hostLinks(pinned)],
  ]);
}
