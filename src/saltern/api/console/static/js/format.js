import { h } from "./dom.js";

export const number = (count) => count.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (word) => word[0].toUpperCase() + word.slice(1).replaceAll("_", " ");

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

function distance(date) {
  const seconds = Math.round((Date.now() - date) / 1000);
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const [unit, size] = units.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (!unit) return "now";
  const span = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

/** "3 min ago", kept current, from ISO text or Unix seconds. */
export function moment(when) {
  const date = new Date(typeof when === "number" ? when * 1000 : (when ?? NaN));
  if (Number.isNaN(date.getTime())) return h("span.muted", "–");
  const exact = date.toISOString();
  return h("time", { datetime: exact, title: exact, "data-relative": true }, distance(date));
}

setInterval(() => {
  for (const each of document.querySelectorAll("time[data-relative]")) {
    each.textContent = distance(new Date(each.dateTime));
  }
}, 2000);

/** What one host made of a job, from its line in a digest. */
export function gist(target) {
  if (!target.states) return target.note;
  const parts = [[target.failed, "failed"], [target.pending, "would change"], [target.changed, "changed"]];
  const said = parts.filter(([count]) => count).map(([count, word]) => `${number(count)} ${word}`);
  const warned = target.warned ? `, ${number(target.warned)} with warnings` : "";
  return `${plural(target.states, "state")}: ${said.join(", ") || "no changes"}${warned}`;
}

/** Any value as indented text, much as `salt` prints it. */
export function outline(value) {
  if (typeof value === "string") return value;
  if (!isFilled(value)) return JSON.stringify(value);
  const indent = (item) => outline(item).replaceAll("\n", "\n  ");
  if (Array.isArray(value)) return value.map((item) => `- ${indent(item)}`).join("\n");
  const entry = ([key, item]) => {
    const text = indent(item);
    return `${key}:${isFilled(item) || text.includes("\n") ? "\n  " : " "}${text}`;
  };
  return Object.entries(value).map(entry).join("\n");
}

export const isFilled = (value) =>
  typeof value === "object" && value !== null && Object.keys(value).length > 0;

/** The address of a page. Its parameters are always encoded, so no name can change its meaning. */
export function link(page, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return `#/${page}${query.size ? `?${query}` : ""}`;
}

/** A job's page, with this host's result open. */
export const jobLink = (id, host) => link("job", { id, host });
