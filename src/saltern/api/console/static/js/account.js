// Logging out, and telling a limited user what is left out.
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { facts } from "./widgets.js";

// Only salt-api can remove the cookie. Until it has, this note keeps every tab logged out.
const LEAVING = "saltern-logging-out";

export const beginLogout = () => localStorage.setItem(LEAVING, "yes");

export const onLogoutElsewhere = (listener) =>
  addEventListener("storage", ({ key, newValue }) => key === LEAVING && newValue && listener());

/** Finish a logout, if one has begun. It gives a warning, or nothing. */
export async function finishLogout() {
  if (!localStorage.getItem(LEAVING)) return null;
  const { problem } = await post("logout", {}).catch((error) => {
    throw new Error(`The logout is not complete, and is tried again whenever the console opens. ${error.message}`);
  });
  localStorage.removeItem(LEAVING);
  return problem && `This browser is logged out, but its token stays valid until it expires. ${problem}`;
}

/** An element that stays empty for a user with no limits. Its `load()` does nothing once it has worked. */
export function limitsNote() {
  const box = h("div.stack");
  let isLoaded = false;

  function draw(grants) {
    isLoaded = true;
    fill(box, grants && h("details.card.limits",
      h("summary", "Your account is limited: some hosts, jobs and problems may be hidden"),
      h("div.result.stack",
        h("p", grants.length ? "You see only these hosts, and only what these functions would show:" : "You may see no host."),
        facts(grants.map(({ hosts, functions }) => [h("code", hosts), h("code", functions.join(", "))])))));
  }

  return Object.assign(box, { load: () => isLoaded || get("limits").then(draw, () => {}) });
}
