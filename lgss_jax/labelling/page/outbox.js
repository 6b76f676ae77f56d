// Changes on their way to the server. The page never waits for them, so a key always means the cut on show.
// They are sent in order, kept across a reload, and tried again until they are saved.

/** @import {Change, FilmState, Session} from "./types.js" */
import { ServerError, call, isReloading, reason } from "./api.js";
import { counted, element, notify } from "./dom.js";
import { keep, recall, scopeOf } from "./memory.js";

const RETRY_MS = 2000;
const SLOW_MS = 4000;

/**
 * @typedef {object} Parcel
 * @property {string} scope
 * @property {string} film
 * @property {string} action
 * @property {Change[]} changes What to show meanwhile, and to store unless `undone` is given.
 * @property {boolean} [undone] Takes an earlier action back, or with false brings it back.
 */

export class Outbox {
  /** @type {Parcel[]} */
  parcels;
  /** @type {Parcel[]} Those of another labeller or file, which this server must not get. */
  #foreign;
  /** Counts the parcels that were ever added. */
  added = 0;
  #isSending = false;
  #trouble = "";
  #timer = 0;

  /**
   * @param {Session} session
   * @param {(film: string, state: FilmState | null) => void} onAnswer `state` is null for a refusal.
   */
  constructor(session, onAnswer) {
    this.onAnswer = onAnswer;
    const scopes = session.films.map((film) => scopeOf(session, film));
    const kept = recall("outbox", /** @type {Parcel[]} */ ([]));
    this.parcels = kept.filter(({ scope }) => scopes.includes(scope));
    this.#foreign = kept.filter(({ scope }) => !scopes.includes(scope));
    if (this.#foreign.length) {
      const changes = counted(this.#foreign.length, "change");
      notify(`The server was restarted for another labeller, film or labels file, so it did not get ${changes}
        from before. This tab will save that if the server is started as it was.`);
    }
    element("resend").onclick = () => this.send();
    addEventListener("beforeunload", (event) => {
      if (this.parcels.length && !isReloading) event.preventDefault();
    });
  }

  /** @param {Parcel} parcel */
  add(parcel) {
    this.parcels.push(parcel);
    this.added++;
    this.#changed();
    this.send();
  }

  async send() {
    if (this.#isSending) return;
    this.#isSending = true;
    clearTimeout(this.#timer);
    try {
      while (this.parcels.length) await this.#sendFirst();
    } catch (error) {
      this.#trouble = reason(error);
      this.#timer = setTimeout(() => this.send(), RETRY_MS);
    }
    this.#isSending = false;
    this.#changed();
  }

  async #sendFirst() {
    const { film, action, changes, undone } = this.parcels[0];
    const address = `films/${film}/actions/${action}`;
    const slow = setTimeout(() => {
      this.#trouble ||= "the server is slow to answer.";
      this.#changed();
    }, SLOW_MS);
    let state = null;
    try {
      state = await (undone === undefined
        ? call(address, { method: "PUT", body: { changes } })
        : call(`${address}/undone`, { method: "PUT", body: { undone } }));
    } catch (error) {
      const MISFIT = 422; // Trying again cannot help, as it may with a full disk or a locked file.
      if (!(error instanceof ServerError && error.status === MISFIT)) throw error;
      notify(`A change was not saved: ${error.message}`);
    } finally {
      clearTimeout(slow);
    }
    this.parcels.shift();
    this.#trouble = "";
    this.#changed();
    this.onAnswer(film, state);
  }

  #changed() {
    keep("outbox", [...this.#foreign, ...this.parcels]);
    const waiting = counted(this.parcels.length, "change");
    element("error").hidden = !this.#trouble;
    element("error-text").textContent = `Not saved yet: ${waiting}, because ${this.#trouble}`;
    const state = this.#trouble ? "Not saved" : "Saving…";
    element("saved").textContent = this.parcels.length ? state : "Saved";
  }
}
