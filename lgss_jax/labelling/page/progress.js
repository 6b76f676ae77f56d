// How far the review has come.

/** @import {Editor} from "./editor.js" */
/** @import {Film} from "./film.js" */
import { counted, element, typed } from "./dom.js";

/** @param {Editor} editor @param {Film} film */
export function drawProgress(editor, film) {
  const { labeller, films } = editor.session;
  const reviewed = film.cuts.length - film.unreviewed.length;
  const isFinished = !film.unreviewed.length;
  element("progress").textContent =
    `${reviewed} of ${counted(film.cuts.length, "cut")} reviewed by ${labeller}`;

  // Most cuts need no look, so with a model the bar shows the share of its mistakes that are gone.
  let [share, outlook] = [reviewed / film.cuts.length, `${counted(film.unreviewed.length, "cut")} to go`];
  if (film.opinion) {
    const { mistakes, first_mistakes: atFirst } = film.opinion;
    const left = Math.round(mistakes);
    share = 1 - mistakes / Math.max(atFirst, 1);
    outlook = left ? `About ${counted(left, "mistake")} left` : "Probably no mistake left";
  }
  typed("bar", HTMLProgressElement).value = isFinished ? 1 : Math.max(share, 0);
  element("outlook").textContent = isFinished ? "Finished" : outlook;

  const unsure = film.cuts.filter((cut) => film.label(cut) === -1).length;
  const next = films.at(films.findIndex(({ id }) => id === film.id) + 1);
  element("finished").hidden = !isFinished;
  const doubts = unsure ? `, with ${counted(unsure, "cut")} unsure` : "";
  element("finished-text").textContent =
    `This film is finished: ${counted(film.scenes.length, "scene")}${doubts}.`;
  element("next-film").hidden = !next;
  element("next-film").onclick = () => next && editor.open(next.id);
}
