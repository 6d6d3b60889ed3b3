import { draft, keepDraft } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { link, plural } from "../format.js";
import { jobTable } from "../history.js";
import { watch } from "../watch.js";
import { blank, choice, heading, notice, searchBox } from "../widgets.js";

const OUTCOMES = { "": "Any outcome", failed: "Not all succeeded", open: "Still running" };
const ORIGINS = { "": "With scheduled runs", yes: "Without scheduled runs" };

export default function jobs({ signal, query }) {
  const { before, ...search } = query;
  const isSearch = Object.keys(search).length > 0;

  const typed = { ...search, hosts: search.hosts ?? search.minion, ...draft().search };
  const entered = () => Object.fromEntries(new FormData(form));

  function onsubmit(event) {
    event.preventDefault();
    const { hosts, ...rest } = entered();
    keepDraft({ search: null }); // Back then shows the search that belongs to these results
    location.hash = link("jobs", { ...rest, schedule: search.schedule, [hosts === search.minion ? "minion" : "hosts"]: hosts });
  }

  const form = h("form.row", { role: "search", onsubmit, oninput: () => keepDraft({ search: entered() }) },
    searchBox("Command, error, user or job id", { name: "text", value: typed.text, class: "grow" }),
    searchBox("Host, or a glob", { name: "hosts", value: typed.hosts }),
    choice({ name: "outcome", "aria-label": "Outcome" }, OUTCOMES, typed.outcome),
    !search.schedule && choice({ name: "unscheduled", "aria-label": "Scheduled runs" }, ORIGINS, typed.unscheduled),
    h("button", "Search"));

  const nothing = () => (isSearch || before
    ? blank("idle", "No job fits", "The master keeps a job for keep_jobs_seconds after its last result.",
      h("a.button", { href: link("jobs") }, "Show all jobs"))
    : blank("idle", "No jobs yet", "Jobs from the command line, the API and schedules all appear here.",
      h("a.button.primary", { href: link("run") }, "Run a command")));

  const draw = ({ jobs, older }) => [
    h("div.card", jobs.length ? jobTable(jobs, { host: search.minion }) : nothing()),
    h("div.row",
      before && h("a.button", { href: link("jobs", search) }, "Newest"),
      older && h("a.button", { href: link("jobs", { ...search, before: older }) }, "Older")),
  ];

  const scope = search.schedule && ["Runs of the schedule ", h("code", search.schedule), ". ", h("a", { href: link("jobs") }, "Show all jobs")];
  return [heading("Jobs", scope), form, !search.unscheduled && underWay(signal, search.minion), watch(signal, () => get("jobs", query), draw)];
}

/** A scheduled run reaches the store when it ends. Until then, only its host's report tells of it. */
function underWay(signal, minion) {
  const load = async () => (await get("schedules", minion && { minion })).schedules.filter((each) => each.running);
  const draw = (running) => running.length > 0 && notice("busy", "Scheduled and still running, so not listed yet: ",
    h("a", { href: link("schedules") }, running.map((each) => `${each.name} on ${plural(each.running, "host")}`).join(", ")));
  const box = watch(signal, load, draw, 15);
  box.classList.add("aside");
  return box;
}
