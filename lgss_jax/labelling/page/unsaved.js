// The server's last word, with the changes that are still on their way. A key that follows a change at once
// must meet its result, and the server takes a while to describe mended shots.

/** @import {Change, FilmState} from "./types.js" */

/**
 * What `Work.apply` and `Corrections.mend` will make of the changes.
 * A change that the state has already does nothing.
 * @param {FilmState} state
 * @param {Change[]} changes
 */
export function withUnsaved({ firsts, lasts, opinion, ...marks }, changes) {
  const [labels, titles] = [{ ...marks.labels }, { ...marks.titles }];
  const cuts = new Set(firsts.slice(1));
  const predicted = new Set(opinion?.boundaries);
  const chances = new Map(opinion?.chances.map((chance, index) => [firsts[index + 1], chance]));

  /** @param {number} frame @param {number} target */
  function moveCut(frame, target) {
    if (cuts.has(target) || !cuts.delete(frame)) return;
    cuts.add(target);
    if (predicted.delete(frame)) predicted.add(target);
    chances.set(target, chances.get(frame) ?? 0);
    if (frame in labels) labels[target] = labels[frame];
    delete labels[frame];
    for (const at of Object.keys(titles).map(Number)) {
      if (at < Math.min(frame, target) || at >= Math.max(frame, target)) continue;
      titles[target > frame ? target : target - 1] = titles[at];
      delete titles[at];
    }
  }

  for (const [kind, frame, value] of changes) {
    if (kind === "label" && value === null) delete labels[frame];
    if (kind === "label" && value !== null) labels[frame] = value;
    if (kind === "title" && value === null) delete titles[frame];
    if (kind === "title" && value !== null) titles[frame] = value;
    if (kind === "add_cut") cuts.add(frame);
    if (kind === "remove_cut") cuts.delete(frame);
    if (kind === "move_cut") moveCut(frame, value);
  }

  // A shot list may leave out the frames of a transition, and that gap stays.
  const endBefore = new Map(firsts.slice(1).map((first, shot) => [first, lasts[shot]]));
  const starts = [firsts[0], ...[...cuts].sort((one, other) => one - other)];
  const ends = starts.map((start, shot) => {
    const next = starts.at(shot + 1);
    return next === undefined ? lasts[lasts.length - 1] : Math.max(start, endBefore.get(next) ?? next - 1);
  });
  return { firsts: starts, lasts: ends, labels, titles, predicted, chances };
}
