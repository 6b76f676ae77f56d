// What the server sends and takes. Throughout the page, a cut is named by the first frame after it.

/**
 * @typedef {object} ListedFilm
 * @property {string} id
 * @property {string} name
 * @property {string} labels The file that its decisions go to.
 * @property {number | null} last_frame Where the labeller last changed something.
 */

/**
 * @typedef {object} Session
 * @property {string} id Changes when the server restarts.
 * @property {string} labeller
 * @property {ListedFilm[]} films
 * @property {string} latest The film that the labeller last changed.
 * @property {boolean} searchable
 * @property {Record<string, string[]>} downloads The formats of each subject.
 */

/**
 * @typedef {object} Opinion What the model makes of the decisions so far.
 * @property {number[]} chances One for each cut, in order.
 * @property {number[]} boundaries
 * @property {number[]} questions The cuts most worth a look, best first.
 * @property {number} mistakes How many it expects to be left.
 * @property {number} first_mistakes How many it expected before any decision.
 */

/** @typedef {1 | 0 | -1} Label Boundary, same scene, unsure. */

/**
 * @typedef {object} FilmState
 * @property {number[]} firsts Each shot's first frame.
 * @property {number[]} lasts
 * @property {Record<number, Label>} labels
 * @property {number[]} pinned The unlabelled cuts at which a named scene starts.
 * @property {Record<number, string>} titles By any frame of their scene.
 * @property {Opinion | null} opinion
 */

/**
 * @typedef {object} Playback See playback.py.
 * @property {"plain" | "shifted" | "broken"} clock
 * @property {number} origin
 * @property {string | null} sound
 * @property {number} aspect
 * @property {number[]} times When each frame starts, and when the last one ends.
 */

/**
 * @typedef {["label", number, Label | null] | ["title", number, string | null] | ["pin", number, 1 | null]
 *   | ["hold" | "move_cut", number, number] | ["add_cut" | "remove_cut", number, null]} Change
 * See scenes/decisions.py.
 */

/** @typedef {{first: number, last: number}} Scene Its first and last shot. */

/** @typedef {{film: string, first: number, last: number, start: number, text: string}} Hit */

export {};
