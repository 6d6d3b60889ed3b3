// The frame around the pages, and which page an address means.
import { beginLogout, finishLogout, limitsNote, onLogoutElsewhere } from "./account.js";
import { address, ownDrafts } from "./address.js";
import { actAs, dropReads, logIn, session, standing } from "./api.js";
import { fill, h } from "./dom.js";
import { link } from "./format.js";
import events from "./pages/events.js";
import host from "./pages/host.js";
import job from "./pages/job.js";
import jobs from "./pages/jobs.js";
import keys from "./pages/keys.js";
import login from "./pages/login.js";
import overview from "./pages/overview.js";
import plan from "./pages/plan.js";
import plans from "./pages/plans.js";
import rollout from "./pages/rollout.js";
import rollouts from "./pages/rollouts.js";
import run from "./pages/run.js";
import schedules from "./pages/schedules.js";
import topology from "./pages/topology.js";
import { pulse } from "./pulse.js";
import { themePicker } from "./theme.js";
import { failure } from "./watch.js";
import { blank, brand, button, closeDialogs } from "./widgets.js";

// Those with no `under` are in the menu.
const PAGES = new Map([
  ["", { title: "Fleet", draw: overview }],
  ["topology", { title: "Topology", draw: topology }],
  ["jobs", { title: "Jobs", draw: jobs }],
  ["plans", { title: "Plans", draw: plans }],
  ["rollouts", { title: "Rollouts", draw: rollouts }],
  ["schedules", { title: "Schedules", draw: schedules }],
  ["keys", { title: "Keys", draw: keys }],
  ["events", { title: "Events", draw: events }],
  ["run", { title: "Run", draw: run }],
  ["host", { title: "Host", draw: host, under: "" }],
  ["job", { title: "Job", draw: job, under: "jobs" }],
  ["plan", { title: "Plan", draw: plan, under: "plans" }],
  ["rollout", { title: "Rollout", draw: rollout, under: "rollouts" }],
]);
const MISSING = {
  title: "No such page",
  draw: () => blank("idle", "There is no such page", null, h("a.button", { href: link("") }, "See the fleet")),
};

const main = h("main.stack", { tabindex: -1 });
const menu = h("nav", { "aria-label": "Pages" });
let [stay, visit] = [new AbortController(), new AbortController()]; // of a login, and of a page
let limits;

function leavePage() {
  visit.abort();
  dropReads();
  closeDialogs();
  main.replaceChildren();
}

function showPage() {
  const { name, query } = address();
  const page = PAGES.get(name) ?? MISSING;
  leavePage();
  visit = new AbortController();
  document.title = `${query.id ?? page.title} · Saltern`;
  fill(menu, [...PAGES].filter(([, each]) => !("under" in each)).map(([key, { title }]) =>
    h("a", { href: link(key), "aria-current": key === (page.under ?? name) && "page" }, title)));
  fill(main, limits, page.draw({ query, signal: visit.signal }));
  limits.load();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showShell(current) {
  actAs(current);
  ownDrafts(current);
  limits = limitsNote();
  fill(document.body,
    h("button.skip", { onclick: () => main.focus() }, "Skip to the content"),
    h("div.shell",
      h("aside.side", h("div", brand(), menu,
        h("div.account", h("span.name.muted", "Logged in as ", h("strong", current.user)), themePicker(), button("Log out", logOut)))),
      h("div", pulse(stay.signal, current), main)));
  showPage();
}

function logOut() {
  beginLogout();
  start();
}

/** A one-time login comes in the fragment, which reaches no server's log. */
async function redeemTicket() {
  const { name, query } = address();
  if (name !== "ticket") return null;
  history.replaceState(null, "", link(""));
  return logIn({ eauth: "ticket", username: query.user, password: query.code })
    .then(() => null, () => "That one-time login has been used, or has expired.");
}

/** Clear the page, and then show the login or whichever session the cookie holds. */
async function start(message) {
  stay.abort();
  const { signal } = (stay = new AbortController());
  leavePage();
  document.title = "Saltern";
  fill(document.body, h("main", h("p.loading", { role: "status" }, "Loading…")));
  try {
    const warning = await finishLogout();
    const refusal = await redeemTicket();
    const { session: current, eauth } = await standing();
    if (signal.aborted) return;
    if (current) return showShell(current);
    document.title = "Log in · Saltern";
    fill(document.body, login(eauth, warning ?? refusal ?? message, () => start("The browser did not keep the session's cookie.")));
    document.querySelector("input")?.focus();
  } catch (error) {
    if (!signal.aborted) fill(document.body, h("main", failure(error, () => start()), h("div.more", button("Log out", logOut))));
  }
}

addEventListener("hashchange", () => {
  if (address().name === "ticket") start();
  else if (main.isConnected) showPage();
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input:not([type=checkbox]), select, textarea, dialog *")) return;
  event.preventDefault();
  search.focus();
});
session.addEventListener("ended", () => {
  if (!visit.signal.aborted) start("Your session has ended. Log in to carry on.");
});
onLogoutElsewhere(() => start());
start();
