// Stopping a job on the hosts where it has not ended.
import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { plural } from "./format.js";
import { button, confirmed, hostLinks, notice } from "./widgets.js";

const openCount = ({ counts }) => ["queued", "sent", "running", "unknown"].reduce((sum, state) => sum + (counts[state] ?? 0), 0);

/** A `control` and a `status` element, and `update(job)`. A job that ignores Stop can then be killed. */
export function stopper(onSent) {
  const [control, status] = [button("Stop", stop), h("div.stack")];
  let job, force = false;

  async function stop() {
    const verb = force ? "Kill" : "Stop";
    const effect = `The job and the commands that it runs get ${force ? "SIGKILL" : "SIGTERM"}. What it has changed so far stays changed.`;
    if (!(await confirmed(`${verb} this job on ${plural(openCount(job), "host")}?`, h("p.muted", effect), `${verb} the job`))) return;
    try {
      const { told, unreachable } = await post("stop", { jid: job.jid, force });
      fill(status,
        told > 0 && h("p.muted", `The signal was sent to ${plural(told, "host")}.`),
        unreachable.length > 0 && notice("warn", "These are not connected, so the job may still run there:", hostLinks(unreachable)));
      force = true;
      control.textContent = "Kill";
      onSent();
    } catch (error) {
      fill(status, notice("bad", error.message));
    }
  }

  function update(latest) {
    job = latest;
    control.hidden = !openCount(job) || /^(runner|wheel)\./.test(job.function);
  }

  return { control, status, update };
}
