// Keeping part of a page current, and saying so when that fails.
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { blank, button, notice } from "./widgets.js";

export function failure(error, retry) {
  if (error.status === 403) return blank("idle", "Your account may not see this", error.message);
  if (error.status === 404) return blank("idle", "Not found", error.message);
  return blank("bad", "This could not be loaded", error.message, retry && button("Try again", retry));
}

/**
 * An element that shows `draw(await load())`, again whenever the data changes, until `signal`.
 * `draw` may return the element that it returned before, having updated it.
 * `seconds` is a number or a function of the data; Infinity stops. The element has `refresh()`.
 */
export function watch(signal, load, draw, seconds = 5) {
  const warning = h("div.stack");
  const content = h("div.stack", h("p.loading", { role: "status" }, "Loading…"));
  let timer, shown, loadedAt, turn = 0;

  function show(data) {
    const text = JSON.stringify(data);
    loadedAt = Date.now() / 1000;
    fill(warning);
    if (text === shown) return;
    shown = text;
    const drawn = draw(data);
    if (drawn !== content.firstChild) fill(content, drawn);
  }

  function complain(error) {
    if (shown === undefined) fill(content, h("div.card", failure(error, refresh)));
    else fill(warning, notice("bad", h("strong", "Out of date. "), "This is from ", moment(loadedAt), ". ", error.message));
  }

  async function refresh() {
    clearTimeout(timer);
    const [mine, began] = [++turn, performance.now()];
    const { data, error } = await load().then((data) => ({ data }), (error) => ({ error }));
    if (signal.aborted || mine !== turn) return;
    if (error) complain(error);
    else show(data);
    if (error?.status === 403 || error?.status === 404) return;
    const wait = error ? 5 : typeof seconds === "function" ? seconds(data) : seconds;
    // A slow answer means a large fleet or a busy master, so ask less often.
    const pause = Math.max(wait * 1000, Math.min(5 * (performance.now() - began), 30000));
    if (wait < Infinity) timer = setTimeout(refreshIfSeen, pause);
  }

  function refreshIfSeen() {
    if (document.hidden) document.addEventListener("visibilitychange", refresh, { once: true, signal });
    else refresh();
  }

  signal.addEventListener("abort", () => clearTimeout(timer));
  refresh();
  return Object.assign(h("div.stack", warning, content), { refresh });
}
