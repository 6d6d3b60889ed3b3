// Typing a target, and learning which hosts it means.
import { post } from "./api.js";

export const TARGET_TYPES = ["glob", "list", "grain", "compound", "nodegroup", "label", "pcre", "grain_pcre", "ipcidr", "pillar"];
const TYPING_MS = 250;

/** Once the typing has paused, give `use` the preview or the error, unless `signal` comes first. */
export function lookUp(signal, command, use) {
  setTimeout(async () => {
    const found = signal.aborted || (await post("preview", command).catch((error) => error));
    if (!signal.aborted) use(found);
  }, TYPING_MS);
}
