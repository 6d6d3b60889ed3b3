import { follow, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { watch } from "../watch.js";
import { blank, button, card, confirmed, heading, notice, paged, table } from "../widgets.js";

const VERBS = {
  accept: { label: "Accept", done: "Accepted", effect: "It will get its pillar and can be sent jobs. Compare this with what salt-call --local key.finger prints on that host." },
  reject: { label: "Reject", done: "Rejected", effect: "It cannot link until this key is accepted or deleted with salt-key." },
};

export default function keys({ signal }) {
  const status = h("div.stack");
  const [pendingExtent, deniedExtent] = [{ count: 50 }, { count: 20 }];
  const listing = watch(signal, () => get("keys"), draw, Infinity);

  async function decide(verb, id, fingerprint) {
    const { label, done, effect } = VERBS[verb];
    const detail = [h("p.muted", effect), h("pre.output", fingerprint)];
    if (!(await confirmed(`${label} the key of ${id}?`, detail, `${label} key`))) return;
    try {
      await post("keys", { verb, id, fingerprint });
      fill(status, notice("good", `${done} the key of ${id}.`));
    } catch (error) {
      fill(status, notice("bad", error.message));
    }
    listing.refresh();
  }

  const cells = ([id, fingerprint]) => [h("strong", id), h("pre.muted", fingerprint)];
  const actions = ([id, fingerprint]) => h("div.actions", Object.entries(VERBS).map(([verb, { label }]) =>
    h("button", { "aria-label": `${label} ${id}`, "data-key": `${verb} ${id}`, onclick: () => decide(verb, id, fingerprint) }, label)));

  function draw(found) {
    const [pending, denied] = [Object.entries(found.pending), Object.entries(found.denied)];
    return [
      card("Pending", pending.length
        ? paged(pending, pendingExtent, (some) =>
          table(["Id", "Fingerprint", h("span.unseen", "Actions")], some.map((key) => [...cells(key), actions(key)])))
        : blank("good", "No key is waiting", "A new minion appears here as soon as it knocks."),
      h("span.muted", number(pending.length))),
      denied.length > 0 && card("Denied", [
        h("p.pad.muted", "Each claims an id that has another key: a reinstalled host, or an impostor. To replace the old key, use salt-key --include-denied -a ID."),
        paged(denied, deniedExtent, (some) => table(["Id", "Fingerprint"], some.map(cells))),
      ]),
    ];
  }

  let timer;
  function onKnock({ data }) {
    if (data.act === "accept") return; // a minion that is known has linked
    timer ??= setTimeout(() => {
      timer = undefined;
      if (!signal.aborted) listing.refresh();
    }, 1000);
  }
  follow(signal, "salt/auth", onKnock);

  return [heading("Keys", "A minion gets nothing until its key is accepted.", button("Refresh", listing.refresh)), status, listing];
}
