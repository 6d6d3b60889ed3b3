// Schedules, each with its recent runs.
import { h } from "./dom.js";
import { link, moment, number, sentence } from "./format.js";
import { recentRuns } from "./history.js";
import { badge } from "./marks.js";
import { paged, table } from "./widgets.js";

const STANDINGS = { failing: "bad", missed: "warn", overdue: "warn", skipped: "warn", running: "busy", well: "good", disabled: "idle" };

/** A function that draws a list of schedules: the fleet's or, with `minion`, one host's. */
export function timetable(minion) {
  const extent = { count: 20 };
  const strips = new Map();

  function runs(schedule) {
    const key = JSON.stringify([schedule.name, schedule.function]);
    // A new due time means that a run has begun, and others may have ended.
    if (strips.has(key)) strips.get(key).refresh();
    else strips.set(key, recentRuns({ schedule: schedule.name, ...(minion && { minion }) }));
    return strips.get(key);
  }

  const standing = (schedule) =>
    h("span.badges", Object.entries(STANDINGS).filter(([name]) => schedule[name]).map(([name, tone]) =>
      badge(tone, minion ? sentence(name) : `${number(schedule[name])} ${name}`)));

  const row = (schedule) => [
    h("a.name", { href: link("jobs", { schedule: schedule.name, minion }) }, schedule.name),
    h("code.name", schedule.function),
    standing(schedule),
    runs(schedule),
    moment(schedule.next_due),
  ];
  const titles = ["Name", "Function", minion ? "Standing" : "Hosts", "Recent runs, newest last", "Next"];
  return (schedules) => paged(schedules, extent, (some) => table(titles, some.map(row)));
}
