// The keys of one standing, to act on one by one or several at once.
import { fill, h } from "./dom.js";
import { number, sentence } from "./format.js";
import { blank, card, paged, table } from "./widgets.js";

const ACTIONS = {
  pending: ["Accept", "Reject"],
  denied: ["Replace", "Delete"],
  rejected: ["Accept", "Delete"],
  accepted: ["Delete"],
};
const ONE_AT_A_TIME = "Replace"; // it needs two fingerprints to be read

/** `decide(action, standing, keys)` is called for a button. */
export function keyList(standing, decide) {
  const [body, tools] = [h("div"), h("div.row")];
  const element = card(sentence(standing), body, tools);
  const extent = { count: 20 };
  const name = ({ id, fingerprint }) => `${id} ${fingerprint}`; // so a key that changes is no longer selected
  let [shown, selected] = [[], new Set()];

  function draw(keys, search) {
    const text = search.trim().toLowerCase();
    shown = keys.filter((key) => name(key).toLowerCase().includes(text));
    selected = new Set(shown.map(name).filter((each) => selected.has(each))); // never act on what is not shown
    element.hidden = !keys.length && standing !== "pending";
    if (shown.length) return drawRows();
    fill(tools);
    fill(body, keys.length || element.hidden ? h("p.pad.muted", "No key fits the search.")
      : blank("good", "No key is waiting", "A new minion appears here as soon as it knocks."));
  }

  function drawRows() {
    const chosen = shown.filter((key) => selected.has(name(key)));
    const bulk = (action) => h("button", { "data-key": action, onclick: () => decide(action, standing, chosen) },
      `${action} ${number(chosen.length)} selected`);
    fill(tools,
      chosen.length > 0 && ACTIONS[standing].filter((action) => action !== ONE_AT_A_TIME).map(bulk),
      h("label.row.muted", checkbox("all", shown), `Select all ${number(shown.length)}`));
    fill(body,
      standing === "denied" && h("p.pad.muted", "Each claims an id that has another key: a rebuilt host, or an impostor."),
      paged(shown, extent, (some) => table(["Id", "Fingerprint", h("span.unseen", "Actions")], some.map(row))));
  }

  function checkbox(label, keys) {
    function onchange({ target }) {
      for (const key of keys) selected[target.checked ? "add" : "delete"](name(key));
      drawRows();
    }
    return h("input", { type: "checkbox", "data-key": label, checked: keys.every((key) => selected.has(name(key))), onchange });
  }

  const row = (key) => [
    h("label.pick", checkbox(name(key), [key]), h("strong.name", key.id)),
    h("pre.print.muted", key.fingerprint),
    h("div.actions", ACTIONS[standing].map((action) => h("button",
      { "aria-label": `${action} ${key.id}`, "data-key": `${action} ${name(key)}`, onclick: () => decide(action, standing, [key]) },
      action))),
  ];

  return { standing, element, draw };
}
