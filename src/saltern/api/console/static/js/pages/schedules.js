import { get } from "../api.js";
import { causeItem, problemBadge } from "../causes.js";
import { h } from "../dom.js";
import { timetable } from "../timetable.js";
import { watch } from "../watch.js";
import { blank, card, heading, paged } from "../widgets.js";

export default function schedules({ signal }) {
  const [drawTable, extent] = [timetable(), { count: 10 }];
  const draw = ({ schedules, causes }) => [
    h("div.card", schedules.length
      ? drawTable(schedules)
      : blank("idle", "Nothing is scheduled", "Schedules from pillar, config and schedule.present appear once a minion reports them.")),
    causes.length > 0 && card("Failed, missed and skipped runs",
      paged(causes, extent, (some) => some.map((each) => causeItem(problemBadge(each), each)))),
  ];
  return [
    heading("Schedules", "As each host last reported them."),
    watch(signal, () => get("schedules"), draw, 10),
  ];
}
