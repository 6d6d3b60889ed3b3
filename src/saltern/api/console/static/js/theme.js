import { h } from "./dom.js";

const KEY = "saltern-theme";
const THEMES = { system: "System theme", light: "Light", dark: "Dark" };

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
  for (const canvas of document.querySelectorAll("canvas")) canvas.dispatchEvent(new Event("repaint"));
}

export function themePicker() {
  function onchange({ target }) {
    localStorage.setItem(KEY, target.value);
    apply();
  }
  return h("select", { "aria-label": "Theme", onchange }, Object.entries(THEMES).map(([value, name]) =>
    h("option", { value, selected: value === document.documentElement.dataset.theme }, name)));
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", apply);
apply();
