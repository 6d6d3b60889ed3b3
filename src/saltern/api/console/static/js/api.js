// Talking to salt-api. The session is in a cookie that scripts cannot read.

const ROOT = new URL("../", location.href); // so that a reverse proxy may add a prefix
const STATUSES = { NotPermittedError: 403 }; // which the API sends as 401, as Salt's does

let csrf = "";

/** Fires "ended" when the API no longer knows this session. */
export const session = new EventTarget();

async function call(path, body) {
  const headers = { Accept: "application/json", "Content-Type": "application/json", "X-CSRF-Token": csrf };
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(new URL(path, ROOT), { headers, ...options }).catch(() => {
    throw new Error("salt-api does not answer. Check that it runs, and that you can reach it.");
  });
  const data = await response.json().catch(() => undefined);
  if (response.ok && data !== undefined) return data;
  if (data?.error === "NotLoggedInError" && path !== "login") session.dispatchEvent(new Event("ended"));
  const error = new Error(data?.return ?? `salt-api answered with status ${response.status}.`);
  throw Object.assign(error, { status: STATUSES[data?.error] ?? response.status });
}

export const get = (name, query = {}) => call(`console/data/${name}?${new URLSearchParams(query)}`);
export const post = (name, body) => call(`console/data/${name}`, body);
export const logIn = (credentials) => call("login", credentials);
export const logOut = () => call("logout", {});

/** The ways to log in, as `eauth`, and the `session` if there is one. */
export async function standing() {
  const answer = await call("login");
  csrf = answer.session?.csrf ?? "";
  return answer;
}

/** Follow the event bus until `signal`, connecting again whenever the stream breaks. */
export function follow(signal, tag, onEvent, onLink = () => {}) {
  if (signal.aborted) return;
  const source = new EventSource(new URL(`events?${new URLSearchParams({ tag })}`, ROOT));
  const stop = () => source.close();
  signal.addEventListener("abort", stop);
  source.onopen = () => onLink(true);
  source.onmessage = ({ data }) => onEvent(JSON.parse(data));
  source.onerror = async () => {
    stop();
    signal.removeEventListener("abort", stop);
    onLink(false);
    const answer = await standing().catch(() => null);
    if (answer && !answer.session) session.dispatchEvent(new Event("ended"));
    else setTimeout(() => follow(signal, tag, onEvent, onLink), 3000);
  };
}
