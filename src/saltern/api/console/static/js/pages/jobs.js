import { get } from "../api.js";
import { h } from "../dom.js";
import { link } from "../format.js";
import { jobTable } from "../history.js";
import { watch } from "../watch.js";
import { blank, heading, searchBox } from "../widgets.js";

const OUTCOMES = { "": "Any outcome", failed: "Not all succeeded", open: "Still running" };
const ORIGINS = { "": "With scheduled runs", yes: "Without scheduled runs" };

export default function jobs({ signal, query }) {
  const { before, ...search } = query;
  const isSearch = Object.keys(search).length > 0;

  function onsubmit(event) {
    event.preventDefault();
    location.hash = link("jobs", Object.fromEntries(new FormData(form)));
  }

  const choice = (name, label, options) => h("select", { name, "aria-label": label },
    Object.entries(options).map(([value, text]) => h("option", { value, selected: value === search[name] }, text)));

  const form = h("form.row", { role: "search", onsubmit },
    searchBox("Command, target, user or job id", { name: "text", value: search.text, class: "grow" }),
    searchBox("Host id", { name: "minion", value: search.minion }),
    choice("outcome", "Outcome", OUTCOMES),
    choice("unscheduled", "Scheduled runs", ORIGINS),
    h("button", "Search"));

  const nothing = () => (isSearch || before
    ? blank("idle", "No job fits", "The master keeps a job for keep_jobs_seconds after its last result.",
      h("a.button", { href: link("jobs") }, "Show all jobs"))
    : blank("idle", "No jobs yet", "Jobs from the command line, the API and schedules all appear here.",
      h("a.button.primary", { href: link("run") }, "Run a command")));

  const draw = ({ jobs, older }) => [
    h("div.card", jobs.length ? jobTable(jobs) : nothing()),
    h("div.row",
      before && h("a.button", { href: link("jobs", search) }, "Newest"),
      older && h("a.button", { href: link("jobs", { ...search, before: older }) }, "Older")),
  ];

  return [heading("Jobs"), form, watch(signal, () => get("jobs", query), draw)];
}
