// Talking to salt-api. The session is in a cookie that scripts cannot read.

const ROOT = new URL("../", location.href); // so that a reverse proxy may add a prefix
const STATUSES = { NotPermittedError: 403 }; // which the API sends as 401, as Salt's does
const SECONDS = { standing: 8, read: 130, write: 30 }; // the master gives a look-up 120
const RETRY_MS = 1000;

let csrf = "";
let reads = new AbortController();

/** Fires "ended" when the API no longer knows this session. */
export const session = new EventTarget();

/** An error has the HTTP `status`, and `isUncertain` if the request may have had its effect. */
async function call(path, seconds, body, ...signals) {
  const headers = { Accept: "application/json", "Content-Type": "application/json", "X-CSRF-Token": csrf };
  const signal = AbortSignal.any([AbortSignal.timeout(seconds * 1000), ...signals]);
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  let response, text;
  try {
    response = await fetch(new URL(path, ROOT), { headers, signal, ...options });
    text = await response.text();
  } catch ({ name }) {
    const message = name === "TimeoutError"
      ? `No answer came within ${seconds} s.`
      : "salt-api does not answer. Check that it runs, and that you can reach it.";
    throw Object.assign(new Error(message), { isUncertain: true });
  }
  const data = parse(text);
  if (response.ok && data !== undefined) return data;
  if (data?.error === "NotLoggedInError" && path !== "login") session.dispatchEvent(new Event("ended"));
  throw Object.assign(new Error(data?.return ?? `salt-api answered with status ${response.status}.`), {
    status: STATUSES[data?.error] ?? response.status,
    isUncertain: response.ok || (response.status >= 500 && data?.error !== "MasterDownError"),
  });
}

/** An integer that a number cannot hold is kept as its digits. Undefined if it is not JSON. */
function parse(text) {
  const digits = (_, value, context) =>
    (Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? `about ${value}`) : value);
  try {
    return JSON.parse(text, /[:,[] ?-?\d{16}/.test(text) ? digits : undefined); // a reviver is slow
  } catch {
    return undefined;
  }
}

export const get = (name, query = {}) =>
  call(`console/data/${name}?${new URLSearchParams(query)}`, SECONDS.read, null, reads.signal);
export const post = (name, body) => call(`console/data/${name}`, SECONDS.write, body);
export const logIn = (credentials) => call("login", SECONDS.read, credentials);

/** The ways to log in, as `eauth`, and the `session` if there is one. */
export const standing = () => call("login", SECONDS.standing);

/** Writes are made for this session only, even if another tab replaces the cookie. */
export function actAs(current) {
  csrf = current.csrf;
}

/** A browser has six connections, which reads from a master that hangs would keep. */
export function dropReads() {
  reads.abort();
  reads = new AbortController();
}

/** Follow the event bus until `signal`, connecting again whenever the stream breaks. */
export function follow(signal, tag, onEvent, onLink = () => {}) {
  if (signal.aborted) return;
  const source = new EventSource(new URL(`events?${new URLSearchParams({ tag })}`, ROOT));
  const stop = () => source.close();
  signal.addEventListener("abort", stop);
  source.onopen = () => onLink(true);
  source.onmessage = ({ data }) => onEvent(parse(data));
  source.onerror = () => {
    stop();
    signal.removeEventListener("abort", stop);
    onLink(false);
    setTimeout(() => follow(signal, tag, onEvent, onLink), RETRY_MS);
  };
}
