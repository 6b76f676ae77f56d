// A film as the page shows it: the server's last word, with the changes that are still on their way.

/** @import {Change, FilmState, Label, Playback, Scene} from "./types.js" */
import { withUnsaved } from "./unsaved.js";

/**
 * The index of the last value that is not above `target`, or 0.
 * @param {number[]} sorted
 * @param {number} target
 */
function floorIndex(sorted, target) {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (sorted[middle] <= target) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Methods about a cut take the shot that it opens, so cut 1 is the first. */
export class Film {
  /**
   * @param {string} id
   * @param {Playback} playback
   * @param {FilmState} state
   * @param {Change[]} unsaved
   * @param {boolean} hidePredictions
   */
  constructor(id, playback, state, unsaved, hidePredictions) {
    this.id = id;
    this.playback = playback;
    this.state = state;
    const now = withUnsaved(state, unsaved);
    this.firsts = now.firsts;
    this.lasts = now.lasts;
    this.labels = now.labels;
    this.titles = now.titles;
    this.opinion = hidePredictions ? null : state.opinion;
    this.predicted = hidePredictions ? new Set() : now.predicted;
    this.chances = now.chances;
    /** Every cut, in order. */
    this.cuts = [...this.firsts.keys()].slice(1);
    this.sceneStarts = [0, ...this.cuts.filter((cut) => this.isBoundary(cut))];
    /** @type {Scene[]} */
    this.scenes = this.sceneStarts.map((first, number) => ({
      first,
      last: (this.sceneStarts[number + 1] ?? this.firsts.length) - 1,
    }));
    this.unreviewed = this.cuts.filter((cut) => this.label(cut) === undefined);
  }

  get duration() {
    return this.playback.times[this.frameCount];
  }

  get frameCount() {
    return this.playback.times.length - 1;
  }

  /** @param {number} cut @returns {Label | undefined} */
  label(cut) {
    return this.labels[this.firsts[cut]];
  }

  /** @param {number} cut */
  isDecided(cut) {
    return this.label(cut) === 0 || this.label(cut) === 1;
  }

  /** @param {number} cut */
  isBoundary(cut) {
    return this.isDecided(cut) ? this.label(cut) === 1 : this.predicted.has(this.firsts[cut]);
  }

  /**
   * Whether a boundary is there only because a named scene starts at it.
   * @param {number} cut
   */
  isPinned(cut) {
    return this.isBoundary(cut) && !this.isDecided(cut) && this.state.pinned.includes(this.firsts[cut]);
  }

  /**
   * The model's chance of a boundary. 0 for a cut that it has not seen yet.
   * @param {number} cut
   */
  chance(cut) {
    return this.chances.get(this.firsts[cut]) ?? 0;
  }

  /** @param {number} shot */
  start(shot) {
    return this.playback.times[this.firsts[shot]];
  }

  /** @param {number} shot */
  end(shot) {
    return this.playback.times[this.lasts[shot] + 1];
  }

  /** @param {number} seconds */
  frameAt(seconds) {
    return Math.min(floorIndex(this.playback.times, seconds), this.frameCount - 1);
  }

  /** @param {number} frame */
  shotAt(frame) {
    return floorIndex(this.firsts, frame);
  }

  /**
   * The number of a shot's scene, from 0.
   * @param {number} shot
   */
  sceneOf(shot) {
    return floorIndex(this.sceneStarts, shot);
  }

  /**
   * 0 if the film has no cut.
   * @param {number} frame
   */
  nearestCut(frame) {
    const before = this.shotAt(frame);
    const after = Math.min(before + 1, this.cuts.length);
    return before && frame - this.firsts[before] <= this.firsts[after] - frame ? before : after;
  }

  /**
   * The cuts within a scene and at its two ends.
   * @param {Scene} scene
   */
  cutsOf({ first, last }) {
    return this.cuts.slice(Math.max(first - 1, 0), last + 1);
  }

  /**
   * The frames in a scene that carry a title, in order. The first names it.
   * @param {Scene} scene
   */
  titleFrames({ first, last }) {
    const end = this.firsts[last + 1] ?? Infinity;
    return Object.keys(this.titles)
      .map(Number)
      .filter((frame) => frame >= this.firsts[first] && frame < end);
  }

  /** @param {Scene} scene */
  title(scene) {
    return this.titles[this.titleFrames(scene)[0]] ?? "";
  }
}
