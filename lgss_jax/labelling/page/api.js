// Calls to the server. The page reloads when it finds that the server was restarted.

/** @import {Session} from "./types.js" */

const PATIENCE_MS = 20_000;
const WATCH_EVERY_MS = 2000;
const RESTARTED = 409;

let sessionId = "";
export let isReloading = false;

export class ServerError extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} path
 * @param {{method?: string, body?: unknown, slow?: boolean}} options A `slow` call has no time limit.
 * @returns {Promise<any>}
 */
export async function call(path, { method = "GET", body, slow = false } = {}) {
  let response, text;
  try {
    response = await fetch(`/api/${path}`, {
      method,
      headers: { "Content-Type": "application/json", ...(sessionId && { "X-Session": sessionId }) },
      body: JSON.stringify(body),
      signal: slow ? null : AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    throw new ServerError("the server does not answer. Is it still running?", 0);
  }
  if (response.ok) return JSON.parse(text);
  if (response.status === RESTARTED) {
    isReloading = true;
    location.reload();
    return new Promise(() => {}); // Nothing more may happen under the old labeller's name.
  }
  const isJson = response.headers.get("Content-Type") === "application/json";
  const detail = isJson ? JSON.parse(text).detail : null;
  const message = typeof detail === "string" ? detail : `the server answered with status ${response.status}`;
  throw new ServerError(message, response.status);
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** @returns {Promise<Session>} */
export async function openSession() {
  /** @type {Session} */
  const session = await call("session");
  sessionId = session.id;
  watch();
  return session;
}

async function watch() {
  for (;;) {
    await pause(WATCH_EVERY_MS);
    await call("alive").catch(() => {}); // A server that is down is reported by whatever needs it.
  }
}
