// What a page keeps, so that Back and a reload bring it back as it was.
import { link } from "./format.js";

let owner;

/** The page's `name`, and its parameters as `query`. */
export function address() {
  const { pathname, searchParams } = new URL(`console:/${location.hash.replace(/^#\/*/, "")}`);
  return { name: pathname.slice(1), query: Object.fromEntries(searchParams) };
}

/** Put these parameters in the address, without a new step in the history. */
export function remember(parameters) {
  const { name, query } = address();
  history.replaceState(history.state, "", link(name, { ...query, ...parameters }));
}

/** Drafts are kept out of the address, since they may hold secrets. No later login gets them. */
export const draft = () => (history.state?.owner === owner ? history.state.draft : {});

export function keepDraft(values) {
  history.replaceState({ owner, draft: { ...draft(), ...values } }, "");
}

export function ownDrafts({ user, start }) {
  owner = `${user} ${start}`;
}
