import { fill, h } from "./dom.js";
import { link, number } from "./format.js";
import { mark } from "./marks.js";

export const brand = () =>
  h("div.brand", h("img", { src: "icon.svg", alt: "", width: 22, height: 22 }), "Saltern");

export const heading = (title, detail, ...actions) =>
  h("header.heading", h("div", h("h1", title), detail && h("p", detail)), h("div.row", actions));

export const card = (title, body, ...tools) =>
  h("section.card", h("header", h("h2", title), tools), body);

export const blank = (tone, title, advice, action) =>
  h("div.blank", mark(tone), h("h2", title), advice && h("p", advice), action);

export const notice = (tone, ...text) =>
  h(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" }, mark(tone), h("div", text));

export const field = (label, control) => h("label.field", label, control);
export const button = (text, onclick) => h("button", { type: "button", onclick }, text);
export const hostLink = (id) => h("a", { href: link("host", { id }) }, id);

/** `/` puts the focus on a page's first one. */
export const searchBox = (label, attributes) =>
  h("input", { type: "search", placeholder: label, "aria-label": label, ...attributes });

/** `options` is a list of values, or a mapping from each value to its text. */
export function choice(attributes, options, chosen) {
  const pairs = Array.isArray(options) ? options.map((value) => [value, value]) : Object.entries(options);
  return h("select", attributes, pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

export const facts = (pairs) =>
  h("dl.facts", pairs.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]));

/** On a phone each row is a block, in which a cell is labelled with its title. */
export const table = (titles, rows) =>
  h("div.scroll", h("table",
    h("thead", h("tr", titles.map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell, column) =>
      h("td", { "data-title": column > 0 && typeof titles[column] === "string" && titles[column] }, cell)))))));

/** A few hosts, and a button for more. */
export function hostLinks(ids, most = 5) {
  const box = h("div.names");
  const show = (count) => fill(box,
    ids.slice(0, count).map(hostLink),
    ids.length > count && h("button", { type: "button", "data-key": "more", onclick: () => show(count + 100) },
      `${number(ids.length - count)} more`));
  return show(most);
}

/** What `draw` makes of the first items, and a button for more. `extent` outlasts a redraw. */
export function paged(items, extent, draw) {
  const box = h("div.list");
  const show = () => fill(box,
    draw(items.slice(0, extent.count)),
    items.length > extent.count && h("div.more",
      h("button", { type: "button", "data-key": "page", onclick: more },
        `Show more (${number(items.length - extent.count)} left)`)));
  function more() {
    extent.count *= 2;
    show();
  }
  return show();
}

/** Decline every open question, since it is about a page that is being left. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** Ask before acting. Escape and Enter both decline, until the focus is moved. */
export function confirmed(question, detail, verb) {
  const dialog = h("dialog.card", { "aria-label": question }, h("div.stack",
    h("h2", question),
    detail,
    h("div.row",
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h("button.primary", { onclick: () => dialog.close("yes") }, verb))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}
