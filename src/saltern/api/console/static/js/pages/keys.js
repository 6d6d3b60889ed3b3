import { remember } from "../address.js";
import { follow, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { plural } from "../format.js";
import { keyList } from "../key_list.js";
import { watch } from "../watch.js";
import { button, confirmed, facts, heading, notice, searchBox } from "../widgets.js";

const COMPARE = "Compare with what salt-call --local key.finger prints on the host.";
const ACTIONS = {
  Accept: { verb: "accept", done: "Accepted", effect: `A host that is accepted gets its pillar and can be sent jobs. ${COMPARE}` },
  Reject: { verb: "reject", done: "Rejected", effect: "A host cannot link while its key is rejected." },
  Delete: { verb: "delete", done: "Deleted", effect: "A host that was linked is cut off. If it offers its key again, that counts as new." },
  Replace: { verb: "accept", done: "Replaced", effect: `Do this only for a host that was rebuilt: the new key gets this id's secrets. The old key stops working, and its labels and grants go with it. ${COMPARE}` },
};
const KEYS_IN_A_REQUEST = 1000;
const SETTLE_MS = 1000; // a storm of key events costs one look a second

export default function keys({ signal, query }) {
  const status = h("div.stack");
  const search = searchBox("Id or fingerprint", { value: query.find, class: "grow", oninput });
  const lists = ["pending", "denied", "rejected", "accepted"].map((standing) => keyList(standing, decide));
  const page = h("div.stack", lists.map((list) => list.element));
  const listing = watch(signal, () => get("keys"), draw, 30);
  let found, accepted, timer;

  function draw(latest) {
    [found, accepted] = [latest, new Set(latest.accepted.map(({ id }) => id))];
    for (const list of lists) list.draw(found[list.standing], search.value);
    return page;
  }

  function oninput() {
    remember({ find: search.value });
    if (found) draw(found);
  }

  async function decide(action, standing, chosen) {
    const { verb, done, effect } = ACTIONS[action];
    const subject = chosen.length === 1 ? `the key of ${chosen[0].id}` : plural(chosen.length, "key");
    const detail = [h("p.muted", effect), action === "Replace" ? bothPrints(chosen[0]) : prints(chosen)];
    if (!(await confirmed(`${action} ${subject}?`, detail, `${action} ${chosen.length === 1 ? "key" : "keys"}`))) return;
    let [count, problem] = [0, "The rest changed after they were shown, and were left alone."];
    try {
      for (let start = 0; start < chosen.length; start += KEYS_IN_A_REQUEST) {
        const some = chosen.slice(start, start + KEYS_IN_A_REQUEST).map(({ id, fingerprint }) => ({ id, fingerprint }));
        count += (await post("keys", { verb, standing, keys: some })).changed.length;
      }
    } catch (error) {
      problem = error.message;
    }
    const wanted = new Set(chosen.map(({ id }) => id)).size;
    fill(status, count >= wanted ? notice("good", `${done} ${subject}.`) : notice("bad", `${done} ${count} of ${plural(wanted, "key")}. ${problem}`));
    listing.refresh();
  }

  function onEvent({ tag, data }) {
    const isNews = tag === "salt/key" || (tag === "salt/auth" && !(data.act === "accept" && accepted?.has(data.id)));
    if (!isNews) return;
    timer ??= setTimeout(() => {
      timer = undefined;
      listing.refresh();
    }, SETTLE_MS);
  }
  follow(signal, "salt/[ak]*", onEvent, (isLinked) => isLinked && listing.refresh());

  return [
    heading("Keys", "A minion gets nothing until its key is accepted.", button("Refresh", listing.refresh)),
    h("div.row", { role: "search" }, search), status, listing,
  ];
}

const prints = (chosen) =>
  h("pre.output", { tabindex: 0 }, chosen.map(({ id, fingerprint }) => `${id}\n${fingerprint}`).join("\n"));

const bothPrints = ({ fingerprint, current }) => facts([
  [current ? `Old key (${current.standing})` : "Old key", h("pre.print", current?.fingerprint ?? "It has been deleted.")],
  ["New key", h("pre.print", fingerprint)],
]);
