// Starting a job once. It has its id before it is sent, so a lost reply can be looked into.
import { draft, keepDraft } from "./address.js";
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { button, notice } from "./widgets.js";

const LOOK_AGAIN_MS = 2000;

/** Gives the order with its `jid` once the job exists, or null if the operator stops looking. */
export async function launch(signal, status, command) {
  const order = { ...command, ...(await get("job-id")) };
  if (signal.aborted) return null;
  keepDraft({ unanswered: order }); // a reload, too, loses the reply
  try {
    return settled(signal, { ...order, ...(await post("run", order)) });
  } catch (error) {
    if (error.isUncertain) return findJob(signal, status, order, error.message);
    settled(signal, null);
    throw error;
  }
}

/** As `launch`, for an order that this page sent before it was left or reloaded. */
export const resumeLaunch = (signal, status) => findJob(signal, status, draft().unanswered, "The page was left before the reply came.");

function settled(signal, order) {
  if (!signal.aborted) keepDraft({ unanswered: null });
  return order;
}

async function findJob(signal, status, order, why) {
  const { promise, resolve } = Promise.withResolvers();
  const reason = h("span", why);
  let isOver = false;

  async function look() {
    const job = await get("job", { id: order.jid }).catch(() => null);
    if (job) resolve(order);
    else if (!isOver && !signal.aborted) setTimeout(look, LOOK_AGAIN_MS);
  }

  const sendAgain = () => post("run", order).then(() => resolve(order), (error) => fill(reason, error.message));

  fill(status, notice("warn", h("div.stack",
    h("p", h("strong", "It may have started. "), reason),
    h("p", "Looking for the job ", h("code", order.jid), ". Sending it again cannot run it twice."),
    h("div.row", button("Send again", sendAgain), button("Stop looking", () => resolve(null))))));
  if (!signal.aborted) look();
  const found = await promise;
  isOver = true;
  fill(status);
  return settled(signal, found);
}
