// The search box and its hits, which a reload keeps.

/** @import {Editor} from "./editor.js" */
/** @import {Film} from "./film.js" */
/** @import {Hit} from "./types.js" */
import { call, reason } from "./api.js";
import { element, keyframe, make, typed } from "./dom.js";
import { keep, recall } from "./memory.js";

/** @typedef {{words: string} | {film: string, time: string}} Query */

export class Finder {
  #words = typed("words", HTMLInputElement);
  #turn = 0;

  /** @param {Editor} editor */
  constructor(editor) {
    this.editor = editor;
    element("search").hidden = element("similar").hidden = !editor.session.searchable;
    element("search").onsubmit = (event) => {
      event.preventDefault();
      this.#find({ words: this.#words.value });
    };
    element("close-hits").onclick = () => this.#close();
    this.#words.onkeydown = ({ key }) => {
      if (key === "ArrowDown") element("hits").querySelector("button")?.focus();
      if (key === "Escape") this.#words.blur();
    };
    element("hits").onkeydown = (event) => this.#pressedOnHit(event);

    const query = recall("query", /** @type {Query | null} */ (null));
    if (query && editor.session.searchable) this.#find(query);
  }

  /** @param {Film} film @param {number} frame */
  findLike(film, frame) {
    const { times } = film.playback;
    this.#find({ film: film.id, time: String((times[frame] + times[frame + 1]) / 2) }, true);
  }

  /** @param {Query} query @param {boolean} focus */
  async #find(query, focus = false) {
    const turn = ++this.#turn;
    this.#words.value = "words" in query ? query.words : "";
    keep("query", query);
    this.#say("Searching…");
    try {
      /** @type {{hits: Hit[], not_indexed: string[]}} */
      const { hits, not_indexed: missing } = await call(`search?${new URLSearchParams(query)}`, {
        slow: true,
      });
      if (turn !== this.#turn) return;
      element("hits").replaceChildren(...hits.map((hit) => this.#button(hit)));
      element("finder").hidden = !hits.length;
      const skipped = missing.length ? `Not in the index, so not searched: ${missing.join(", ")}.` : "";
      this.#say(hits.length ? skipped : `Nothing found. ${skipped}`);
      if (focus) element("hits").querySelector("button")?.focus();
    } catch (error) {
      if (turn !== this.#turn) return;
      this.#close();
      this.#say(reason(error), "failed");
    }
  }

  /** @param {Hit} hit */
  #button({ film, first, last, start, text }) {
    const name = this.editor.session.films.find(({ id }) => id === film)?.name ?? "";
    const button = make("button", { className: "hit", title: `${name}\n${text}` });
    button.append(
      keyframe(film, first, last, start),
      make("b", {}, name),
      make("span", { className: "soft" }, text),
    );
    button.onclick = ({ detail }) => {
      if (detail) button.blur(); // After a click with the mouse, the arrows go back to the cuts.
      this.editor.open(film, first);
    };
    return button;
  }

  /**
   * Among the hits, the arrows choose a hit and not a cut.
   * @param {KeyboardEvent} event
   */
  #pressedOnHit(event) {
    const hit = event.target;
    if (!(hit instanceof HTMLElement) || !["ArrowLeft", "ArrowRight", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Escape") return this.#close();
    const neighbour = event.key === "ArrowLeft" ? hit.previousElementSibling : hit.nextElementSibling;
    if (neighbour instanceof HTMLElement) neighbour.focus();
  }

  #close() {
    this.#turn++;
    keep("query", null);
    element("finder").hidden = true;
    element("hits").replaceChildren();
    this.#say("");
  }

  /** @param {string} text @param {string} className */
  #say(text, className = "soft") {
    Object.assign(element("search-status"), { textContent: text, className });
  }
}
