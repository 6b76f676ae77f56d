// What each edit stores. An edit that is not possible gives no changes.

/** @import {Film} from "./film.js" */
/** @import {Change, Label, Scene} from "./types.js" */

// After a merge, the model would often offer the same boundary this many shots away.
const HOLD_SHOTS = 2;

/** @param {Film} film @param {number} cut @param {Label | null} value @returns {Change[]} */
export function label(film, cut, value) {
  const isCut = cut >= 1 && cut <= film.cuts.length;
  return isCut && (film.label(cut) ?? null) !== value ? [["label", film.firsts[cut], value]] : [];
}

/**
 * A title is tied to the scene's middle shot, so it stays while the scene's ends move.
 * @param {Film} film @param {Scene} scene @param {string} title @returns {Change[]}
 */
function placeTitle(film, scene, title) {
  /** @type {Change[]} */
  const cleared = film.titleFrames(scene).map((frame) => ["title", frame, null]);
  const middle = film.firsts[Math.floor((scene.first + scene.last) / 2)];
  return title ? [...cleared, ["title", middle, title]] : cleared;
}

/**
 * Names a scene, or with "" clears its name. Its start is pinned, since a scene that the model merged away
 * would take the title with it.
 * @param {Film} film @param {Scene} scene @param {string} title @returns {Change[]}
 */
export function name(film, scene, title) {
  const changes = placeTitle(film, scene, title);
  return scene.first ? [...changes, ["pin", film.firsts[scene.first], title ? 1 : null]] : changes;
}

/**
 * Keeps a scene's title on the part of it that is left.
 * @param {Film} film @param {Scene} scene @param {Scene} part @returns {Change[]}
 */
function keepTitle(film, scene, part) {
  const [frame] = film.titleFrames(scene);
  if (frame === undefined || film.titleFrames(part).includes(frame)) return [];
  return [["title", frame, null], ...placeTitle(film, part, film.title(scene))];
}

/**
 * Starts a scene at this shot.
 * @param {Film} film
 * @param {number} shot
 * @returns {Change[]}
 */
export function split(film, shot) {
  const scene = film.scenes[film.sceneOf(shot)];
  if (shot === scene.first) return [];
  // An undecided start one shot earlier will be dropped, so the scene lives on in the later part.
  const movesStart = shot === scene.first + 1 && scene.first > 0 && !film.isDecided(scene.first);
  const named = movesStart ? { first: shot, last: scene.last } : { first: scene.first, last: shot - 1 };
  return [...label(film, shot, 1), ...keepTitle(film, scene, named)];
}

/**
 * Joins a scene to the one before.
 * @param {Film} film
 * @param {Scene} scene
 * @returns {Change[]}
 */
export function merge(film, { first }) {
  if (!first) return [];
  /** @type {Change[]} */
  const holds = film.cuts
    .slice(Math.max(first - 1 - HOLD_SHOTS, 0), first + HOLD_SHOTS)
    .filter((cut) => !film.isBoundary(cut) && film.label(cut) === undefined)
    .map((cut) => ["hold", film.firsts[cut], film.firsts[first]]);
  return [...label(film, first, 0), ...holds];
}

/**
 * Moves a scene's start by one shot.
 * @param {Film} film
 * @param {Scene} scene
 * @param {1 | -1} step
 * @returns {Change[]}
 */
export function moveStart(film, scene, step) {
  if (!scene.first) return [];
  const before = film.scenes[film.sceneOf(scene.first - 1)];
  const target = scene.first + step;
  if (target <= before.first || target > scene.last) return [];
  const titles =
    step > 0
      ? keepTitle(film, scene, { first: target, last: scene.last })
      : keepTitle(film, before, { first: before.first, last: target - 1 });
  return [...label(film, scene.first, 0), ...label(film, target, 1), ...titles];
}

/**
 * Confirms both ends of a scene, and that it has no boundary within.
 * @param {Film} film
 * @param {Scene} scene
 */
export function accept(film, scene) {
  return film
    .cutsOf(scene)
    .flatMap((cut) => label(film, cut, cut > scene.first && cut <= scene.last ? 0 : 1));
}

/** @param {Film} film @param {number} frame */
function canTakeCut(film, frame) {
  return frame > film.firsts[film.shotAt(frame)] && frame <= film.lasts[film.cuts.length];
}

/** @param {Film} film @param {number} frame @returns {Change[]} */
export function addCut(film, frame) {
  return canTakeCut(film, frame) ? [["add_cut", frame, null]] : [];
}

/**
 * Moves the nearest cut to this frame.
 * @param {Film} film
 * @param {number} frame
 * @returns {Change[]}
 */
export function moveCut(film, frame) {
  const cut = film.nearestCut(frame);
  return cut && canTakeCut(film, frame) ? [["move_cut", film.firsts[cut], frame]] : [];
}

/** @param {Film} film @param {number} cut @returns {Change[]} */
export function removeCut(film, cut) {
  return cut ? [["remove_cut", film.firsts[cut], null]] : [];
}

/**
 * What to show while the undoing of `changes` is on its way.
 * @param {Film} film
 * @param {Change[]} changes
 */
export function replacedBy(film, changes) {
  return changes.flatMap(
    /** @returns {Change[]} */ ([kind, frame, value]) => {
      if (kind === "label") return [[kind, frame, film.labels[frame] ?? null]];
      if (kind === "title") return [[kind, frame, film.titles[frame] ?? null]];
      if (kind === "add_cut") return [["remove_cut", frame, null]];
      if (kind === "remove_cut") {
        return [
          ["add_cut", frame, null],
          ["label", frame, film.labels[frame] ?? null],
        ];
      }
      if (kind === "move_cut") return [[kind, value, frame]];
      return [];
    },
  );
}
