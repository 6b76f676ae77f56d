// The state of the page: the open film, the playhead, and this tab's history.
// The playhead alone says which cut is meant: the one that opens the shot on show.

/** @import {Change, FilmState, Label, ListedFilm, Session} from "./types.js" */
import { call, reason } from "./api.js";
import { notify } from "./dom.js";
import * as edits from "./edits.js";
import { Film } from "./film.js";
import { keep, recall, scopeOf } from "./memory.js";
import { Outbox } from "./outbox.js";
import { Player } from "./player.js";

const PREVIEW_SECONDS = 2;
const UNDO_STEPS = 1000;

/** @typedef {{action: string, frame: number, changes: Change[], replaced: Change[]}} Step */

export class Editor {
  /** @type {Film | null} */
  film = null;
  frame = 0;
  /** @type {string | null} The film that is being fetched. No key edits meanwhile. */
  opening = null;
  /** After a label there was nowhere to go, so one key too many must not replace it. */
  isAtEnd = false;
  settings = recall("settings", { view: "cut", inOrder: false, hidePredictions: false });
  /** @type {{done: Step[], undone: Step[]}} */
  history = { done: [], undone: [] };
  /** @type {number | null} While a cut is played with what surrounds it, its frame. */
  #previewed = null;
  #scope = "";

  /** @param {Session} session @param {() => void} draw */
  constructor(session, draw) {
    this.session = session;
    this.draw = draw;
    this.player = new Player(
      (frame) => this.#played(frame),
      () => this.#playerChanged(),
    );
    this.outbox = new Outbox(session, (id, state) => {
      if (id !== this.film?.id) return;
      this.#update(state ?? this.film.state);
      if (!state) this.refresh();
    });
  }

  get shot() {
    return this.film?.shotAt(this.#previewed ?? this.frame) ?? 0;
  }

  /** The first shot has no cut before it, so it stands for the one after. 0 if there is none. */
  get cut() {
    return Math.min(Math.max(this.shot, 1), this.film?.cuts.length ?? 0);
  }

  get asksQuestions() {
    return Boolean(this.film?.opinion) && !this.settings.inOrder;
  }

  /** @param {string} id @param {number} [frame] By default, where the labeller left off. */
  async open(id, frame) {
    const listed = this.session.films.find((film) => film.id === id) ?? this.session.films[0];
    this.opening = listed.id;
    try {
      if (listed.id !== this.film?.id) await this.#load(listed);
    } catch (error) {
      if (this.opening !== listed.id) return;
      notify(`Could not open ${listed.name}: ${reason(error)}`, () => this.open(id, frame));
    }
    if (this.opening !== listed.id) return; // Another was chosen meanwhile.
    this.opening = null;
    if (this.film?.id !== listed.id) return this.draw();
    const place = frame ?? recall(`place ${this.#scope}`, null);
    if (place === null) this.#resume(listed.last_frame);
    else this.goToFrame(place);
  }

  /** @param {ListedFilm} listed */
  async #load(listed) {
    const { id } = listed;
    this.draw();
    // Taken first, since a change that is saved while the film loads may be missing from it.
    const unsaved = this.#unsaved(id);
    const [playback, state] = await Promise.all([call(`films/${id}/playback`), call(`films/${id}`)]);
    if (this.opening !== id) return;
    this.#scope = scopeOf(this.session, listed);
    this.history = recall(`history ${this.#scope}`, { done: [], undone: [] });
    this.film = new Film(id, playback, state, unsaved, this.settings.hidePredictions);
    this.player.open(this.film);
    keep(`film ${this.session.labeller}`, id);
    if (unsaved.length) this.refresh();
  }

  /** @param {number | null} lastFrame */
  #resume(lastFrame) {
    const last = this.film?.shotAt(lastFrame ?? 0) ?? 0;
    if (this.settings.view === "scenes") return this.goToShot(last);
    const next = this.asksQuestions ? this.nextQuestion(0) : this.nextUnreviewed(last - 1);
    this.goToShot(next ?? last);
  }

  /** Another tab may have decided meanwhile. */
  async refresh() {
    const [id, added] = [this.film?.id, this.outbox.added];
    if (!id || this.outbox.parcels.length) return;
    const state = await call(`films/${id}`).catch(() => null);
    if (state && id === this.film?.id && added === this.outbox.added) this.#update(state);
  }

  /** @param {Partial<Editor["settings"]>} changes */
  configure(changes) {
    keep("settings", Object.assign(this.settings, changes));
    this.#update();
  }

  /** @param {string} id */
  #unsaved(id) {
    return this.outbox.parcels.filter(({ film }) => film === id).flatMap(({ changes }) => changes);
  }

  /** @param {FilmState} [state] */
  #update(state) {
    if (!this.film) return;
    const { id, playback } = this.film;
    this.film = new Film(
      id,
      playback,
      state ?? this.film.state,
      this.#unsaved(id),
      this.settings.hidePredictions,
    );
    this.draw();
  }

  /** @param {number} frame @param {{keepPlaying?: boolean}} options */
  goToFrame(frame, { keepPlaying = false } = {}) {
    if (!this.film) return;
    this.#previewed = null;
    if (!keepPlaying) this.player.video.pause();
    const inside = Math.max(0, Math.min(frame, this.film.frameCount - 1));
    this.player.seek(inside);
    this.#played(inside);
  }

  /** @param {number} shot */
  goToShot(shot) {
    if (this.film) this.goToFrame(this.film.firsts[Math.max(0, Math.min(shot, this.film.cuts.length))]);
  }

  /** @param {number} frame */
  #played(frame) {
    const times = this.film?.playback.times ?? [];
    if (this.#previewed !== null && times[frame] > times[this.#previewed] + PREVIEW_SECONDS) {
      return this.goToFrame(this.#previewed);
    }
    this.frame = frame;
    this.isAtEnd = false;
    keep(`place ${this.#scope}`, this.#previewed ?? frame);
    this.draw();
  }

  #playerChanged() {
    if (this.#previewed !== null && this.player.video.paused) this.goToFrame(this.#previewed);
    else this.draw();
  }

  /** Plays across the cut, and comes back to it. */
  preview() {
    if (!this.film) return;
    const { cut } = this;
    this.goToFrame(this.film.frameAt(this.film.start(cut) - PREVIEW_SECONDS), { keepPlaying: true });
    this.#previewed = this.film.firsts[cut];
    this.player.play();
    this.draw();
  }

  /**
   * The first unreviewed cut after this one, going round at the end.
   * @param {number} cut
   */
  nextUnreviewed(cut) {
    return this.film?.unreviewed.find((other) => other > cut) ?? this.film?.unreviewed.at(0);
  }

  /**
   * The most useful cut but this one.
   * @param {number} cut
   */
  nextQuestion(cut) {
    const { film } = this;
    const questions = film?.opinion?.questions.map((frame) => film.shotAt(frame));
    return (
      questions?.find((other) => other !== cut && film?.label(other) === undefined) ??
      this.nextUnreviewed(cut)
    );
  }

  /**
   * Labels the cut on show, and moves on.
   * @param {Label} label
   */
  answer(label) {
    if (!this.film) return;
    const { cut } = this;
    this.edit(edits.label(this.film, cut, label));
    this.moveOnFrom(cut);
  }

  /** @param {number} cut */
  moveOnFrom(cut) {
    if (!this.film) return;
    const next = this.asksQuestions ? this.nextQuestion(cut) : this.film.cuts.at(cut);
    this.goToShot(next ?? cut);
    this.isAtEnd = next === undefined;
    this.draw();
  }

  /** @param {Change[]} changes */
  edit(changes) {
    if (!this.film || !changes.length) return;
    const frame = this.#previewed ?? this.frame;
    const step = {
      action: crypto.randomUUID(),
      frame,
      changes,
      replaced: edits.replacedBy(this.film, changes),
    };
    this.history = { done: [...this.history.done.slice(-UNDO_STEPS), step], undone: [] };
    this.#send(step, changes);
  }

  /** @param {"undo" | "redo"} direction */
  retrace(direction) {
    const isUndo = direction === "undo";
    const { done, undone } = this.history;
    const step = (isUndo ? done : undone).pop();
    if (!step) return;
    (isUndo ? undone : done).push(step);
    this.#send(step, isUndo ? step.replaced : step.changes, isUndo);
    this.goToFrame(step.frame);
  }

  /** @param {Step} step @param {Change[]} changes @param {boolean} [undone] */
  #send({ action }, changes, undone) {
    if (!this.film) return;
    this.outbox.add({ scope: this.#scope, film: this.film.id, action, changes, undone });
    keep(`history ${this.#scope}`, this.history);
    this.isAtEnd = false;
    this.#update();
  }
}
