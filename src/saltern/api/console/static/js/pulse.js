// Asking every few seconds whether the master answers, and whether this is still our session.
import { session, standing } from "./api.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { notice } from "./widgets.js";

const INTERVAL_MS = 4000;

/** A banner that is empty while all is well. It runs until `signal`. */
export function pulse(signal, { csrf }) {
  const banner = h("div.banner.stack");
  let [heardAt, isAsking] = [Date.now() / 1000, false];

  async function ask() {
    if (isAsking) return;
    isAsking = true;
    const answer = await standing().catch((error) => error);
    isAsking = false;
    if (signal.aborted) return;
    if (answer instanceof Error) return banner.firstChild || complain(answer);
    heardAt = Date.now() / 1000;
    fill(banner);
    if (answer.session?.csrf !== csrf) session.dispatchEvent(new Event("ended"));
  }

  const complain = (error) => fill(banner, notice("bad",
    h("strong", "The master is not answering. "), "Nothing here is newer than its last answer, ", moment(heardAt), ". ",
    error.message));

  const timer = setInterval(ask, INTERVAL_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", ask, { signal });
  return banner;
}
