// Approving the changed grains that would give a host more secrets.
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { outline } from "./format.js";
import { confirmed, notice, table } from "./widgets.js";

/** Show what the host claims, and approve exactly that. The outcome goes in `status`. */
export async function reviewGrains(id, status) {
  try {
    const { changes: { grains = {}, ...environments }, stamp } = await get("approval", { id });
    const rows = [...Object.entries(grains), ...Object.entries(environments)].map(([name, change]) =>
      [h("code", name), h("pre", outline(change.old)), h("pre", outline(change.new))]);
    const detail = [
      h("p.muted", "The host has changed these itself. Once they are approved, it gets the secrets that they select."),
      table(["Name", "Approved", "Claimed now"], rows),
    ];
    if (!(await confirmed(`Approve the grains of ${id}?`, detail, "Approve"))) return;
    await post("approval", { id, reviewed: stamp });
    fill(status, notice("good", `Approved the grains of ${id}.`));
  } catch (error) {
    fill(status, notice("bad", error.message));
  }
}
