import { logIn } from "../api.js";
import { fill, h } from "../dom.js";
import { brand, field, notice } from "../widgets.js";

export default function login(backends, message, onSuccess) {
  const ways = backends.filter((name) => name !== "ticket");
  const status = h("div.stack", message && notice("warn", message));
  const submit = h("button.primary", "Log in");

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await logIn({ eauth: ways[0], ...Object.fromEntries(new FormData(form)) });
      onSuccess();
    } catch (error) {
      fill(status, notice("bad", error.message));
      form.elements.password.select();
    }
    submit.disabled = false;
  }

  const form = h("form.stack", { onsubmit },
    field("User name", h("input", { name: "username", required: true, autocomplete: "username", autocapitalize: "off" })),
    field("Password", h("input", { name: "password", required: true, autocomplete: "current-password", type: "password" })),
    ways.length > 1 && field("Method", h("select", { name: "eauth" }, ways.map((name) => h("option", name)))),
    submit);
  const noPasswords = backends.length
    ? "This master takes one-time logins only. Open a new one to get in."
    : "Nobody can log in until the master's config has external_auth.";

  return h("main.login.card.stack", brand(), h("h1", "Log in"), status, ways.length ? form : h("p.muted", noPasswords));
}
