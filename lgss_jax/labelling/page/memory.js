// What a tab keeps across reloads.

/** @import {ListedFilm, Session} from "./types.js" */

/** @template T @param {string} key @param {T} fallback @returns {T} */
export function recall(key, fallback) {
  return JSON.parse(sessionStorage.getItem(key) ?? "null") ?? fallback;
}

/** @param {string} key @param {unknown} value */
export function keep(key, value) {
  sessionStorage.setItem(key, JSON.stringify(value));
}

/**
 * Names one labeller's work on one film in one file, so that nothing carries over to another.
 * @param {Session} session
 * @param {ListedFilm} film
 */
export const scopeOf = (session, film) => JSON.stringify([session.labeller, film.labels, film.id]);
