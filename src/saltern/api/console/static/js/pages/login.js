import { address } from "../address.js";
import { logIn } from "../api.js";
import { fill, h } from "../dom.js";
import { brand, field, notice } from "../widgets.js";

const OIDC_FAULTS = new Map([
  ["expired", "That login took too long, or began in another browser. Try again."],
  ["refused", "The provider refused the login, or this account has no permissions here."],
  ["failed", "Single sign-on failed. The log of salt-api has the cause."],
]);

export default function login(backends, message, onSuccess) {
  const ways = backends.filter((name) => name !== "ticket" && name !== "oidc");
  const signOn = backends.includes("oidc") && h("a.button", { href: "../oidc/login" }, "Log in with single sign-on");
  message ??= OIDC_FAULTS.get(address().query.oidc);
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

  return h("main.login.card.stack", brand(), h("h1", "Log in"), status, signOn,
    ways.length ? form : !signOn && h("p.muted", noPasswords));
}
