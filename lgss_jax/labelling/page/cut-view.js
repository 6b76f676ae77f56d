// The view of one cut: the question, and the shots on either side.

/** @import {Editor} from "./editor.js" */
/** @import {Film} from "./film.js" */
import { clock, element, keyframe, make } from "./dom.js";
import { LABEL_NAMES } from "./timeline.js";

const SHOTS_EACH_SIDE = 3;
const VERDICTS = { 1: "Marked as a boundary", 0: "Marked as the same scene", "-1": "Marked as unsure" };

let shownShots = "";

/** @param {Editor} editor @param {Film} film */
export function drawCutView(editor, film) {
  const { cut } = editor;
  const label = film.label(cut);
  const labelName = label === undefined ? "" : LABEL_NAMES[label];
  element("cut").textContent = cut
    ? `Cut ${cut} of ${film.cuts.length}, at ${clock(film.start(cut))}`
    : "This video is one shot";
  element("opinion").textContent = cut ? opinionOn(editor, film, cut) : "Add any cut that was missed.";
  element("verdict").textContent = label === undefined ? "Not reviewed" : VERDICTS[label];
  element("verdict").hidden = !cut;
  element("question").textContent = cut ? "Does a new scene start here?" : "There is no cut to review";
  element("verdict").className = `chip ${labelName}`;
  for (const name of Object.values(LABEL_NAMES)) element(name).ariaPressed = String(name === labelName);
  element("order").hidden = !film.state.opinion;
  element("order-text").textContent = editor.asksQuestions ? "the most useful cut" : "the next cut in order";
  drawStrip(editor, film, labelName || (film.isBoundary(cut) ? "model" : ""));
}

/** @param {Editor} editor @param {Film} film @param {number} cut */
function opinionOn(editor, film, cut) {
  if (editor.isAtEnd && !film.unreviewed.length) return "No cut is left to review.";
  if (editor.isAtEnd) return "That was the last cut. Some earlier ones are unreviewed.";
  if (!film.opinion || film.isDecided(cut)) return "";
  if (film.isPinned(cut)) return "A scene that you named starts here.";
  const percent = Math.round(100 * film.chance(cut));
  return `The model ${film.isBoundary(cut) ? "proposes a" : "proposes no"} boundary here (${percent}% likely).`;
}

/** @param {Editor} editor @param {Film} film @param {string} edgeName */
function drawStrip({ cut, shot: playing }, film, edgeName) {
  const shots = Array.from({ length: 2 * SHOTS_EACH_SIDE }, (_, place) => cut - SHOTS_EACH_SIDE + place);
  const strip = element("strip");
  const signature = JSON.stringify([
    film.id,
    cut,
    shots.map((shot) => [film.firsts[shot], film.lasts[shot]]),
  ]);
  if (signature !== shownShots) {
    shownShots = signature;
    const cells = shots.map((shot) => {
      if (!(shot in film.firsts)) return make("div");
      const figure = keyframe(film.id, film.firsts[shot], film.lasts[shot], film.start(shot));
      figure.dataset.shot = String(shot);
      return figure;
    });
    strip.replaceChildren(...cells.slice(0, SHOTS_EACH_SIDE), make("div"), ...cells.slice(SHOTS_EACH_SIDE));
  }
  strip.children[SHOTS_EACH_SIDE].className = `edge ${edgeName}`;
  for (const figure of strip.querySelectorAll("figure")) {
    figure.classList.toggle("playing", figure.dataset.shot === String(playing));
  }
}
