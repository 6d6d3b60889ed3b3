// Keeping part of a page current, and saying so when that fails.
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { blank, button, notice } from "./widgets.js";

const LATE_MS = 10_000;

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
  let timer, shown, loadedAt, isLoading, isWantedAgain;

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
    else warnOfAge(error.message);
  }

  const warnOfAge = (why) =>
    fill(warning, notice("bad", h("strong", "Out of date. "), "This is from ", moment(loadedAt), ". ", why));

  async function refresh() {
    clearTimeout(timer);
    isWantedAgain = isLoading;
    if (isLoading || signal.aborted) return;
    isLoading = true;
    const began = performance.now();
    const late = setTimeout(() => loadedAt && warnOfAge("The master has not answered since."), LATE_MS);
    const { data, error } = await load().then((data) => ({ data }), (error) => ({ error }));
    clearTimeout(late);
    isLoading = false;
    if (signal.aborted) return;
    if (error) complain(error);
    else show(data);
    if (error?.status === 403 || error?.status === 404) return;
    const wait = isWantedAgain ? 0 : error ? 5 : typeof seconds === "function" ? seconds(data) : seconds;
    // A slow answer means a large fleet or a busy master, so ask less often.
    const pause = wait && Math.max(wait * 1000, Math.min(5 * (performance.now() - began), 15_000));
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
