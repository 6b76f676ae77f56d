// The view of scenes, each a row of keyframes. A row is rebuilt only when its shots change.

/** @import {Editor} from "./editor.js" */
/** @import {Film} from "./film.js" */
/** @import {Scene} from "./types.js" */
import { clock, counted, element, keyframe, make } from "./dom.js";
import * as edits from "./edits.js";
import { TitleField } from "./title-field.js";

/** @typedef {ReturnType<typeof makeRow>} Row */

/** @type {Map<string, Row>} By the frames of their shots. */
let rows = new Map();
/** @type {Row[]} */
let rowsInOrder = [];
/** @type {Film | null} */
let drawn = null;
/** @type {HTMLElement | null} */
let selected = null;
// A row gets its keyframes when it comes near the view: thousands of lazy pictures slow every repaint.
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { isIntersecting, target } of entries) {
      if (isIntersecting) target.dispatchEvent(new Event("near"));
    }
  },
  { root: element("scenes"), rootMargin: "3000px" },
);

/** @param {Scene} scene */
export function focusTitle(scene) {
  const { input } = rowsInOrder[drawn?.sceneOf(scene.first) ?? 0].title;
  input.focus();
  input.select();
}

/** @param {string} command @param {string} text @param {string} description */
function rowButton(command, text, description) {
  const button = make("button", { title: description, ariaLabel: description, tabIndex: -1 }, text);
  button.dataset.command = command;
  return button;
}

/** @param {Editor} editor @param {Film} film @param {Scene} scene */
function makeRow(editor, film, scene) {
  const number = make("b", { className: "number" });
  const title = new TitleField(editor, film.firsts[scene.first]);
  const span = `${clock(film.start(scene.first))} to ${clock(film.end(scene.last))}`;
  const facts = make(
    "span",
    { className: "soft" },
    `${span} · ${counted(scene.last - scene.first + 1, "shot")}`,
  );
  const status = make("span", { className: "chip" });
  const buttons = {
    earlier: rowButton("earlier", "←", "Start one shot earlier"),
    later: rowButton("later", "→", "Start one shot later"),
    merge: rowButton("merge", "Merge up", "Merge with the scene before"),
    accept: rowButton("accept", "Accept", "Accept this scene whole"),
  };
  const shots = film.firsts.slice(scene.first, scene.last + 1).map((first, place) => {
    const shot = scene.first + place;
    const figure = keyframe(film.id, first, film.lasts[shot], film.start(shot));
    if (place) figure.append(rowButton("split", "Split", "Start a scene at this shot"));
    return figure;
  });
  const tools = make("span", { className: "tools" }, ...Object.values(buttons));
  const pictures = make("div", { className: "shots" });
  const card = make(
    "article",
    { className: "scene" },
    make("header", {}, number, title.input, facts, status, tools),
    pictures,
  );
  const fill = () => {
    watcher.unobserve(card);
    if (!pictures.hasChildNodes()) pictures.append(...shots);
  };
  card.addEventListener("near", fill);
  watcher.observe(card);
  const middle = film.firsts[Math.floor((scene.first + scene.last) / 2)];
  return { card, fill, middle, number, title, status, buttons, shots };
}

/** @param {Row} row @param {Film} film @param {Scene} scene @param {number} index */
function updateRow(row, film, scene, index) {
  const isAccepted = film.cutsOf(scene).every((cut) => film.isDecided(cut));
  let status = scene.first ? "Start confirmed" : "";
  if (film.opinion && scene.first && !film.isDecided(scene.first)) {
    status = `Start ${Math.round(100 * film.chance(scene.first))}% likely`;
  }
  if (film.isPinned(scene.first)) status = "Start kept by its title";
  setText(row.status, isAccepted ? "Accepted" : status);
  setText(row.number, String(index + 1));
  row.card.classList.toggle("accepted", isAccepted);
  row.title.show(film.title(scene));
  row.buttons.earlier.disabled = !edits.moveStart(film, scene, -1).length;
  row.buttons.later.disabled = !edits.moveStart(film, scene, 1).length;
  row.buttons.merge.disabled = !scene.first;
  row.buttons.accept.disabled = isAccepted;

  // Shots are numbered anew when an earlier one is mended.
  if (row.shots[0].dataset.shot === String(scene.first)) return;
  for (const button of Object.values(row.buttons)) button.dataset.shot = String(scene.first);
  row.shots.forEach((figure, place) => {
    for (const part of [figure, ...figure.querySelectorAll("button")])
      part.dataset.shot = String(scene.first + place);
  });
}

/**
 * Unchanged text is left alone, which spares hundreds of rows a new layout.
 * @param {HTMLElement} node
 * @param {string} text
 */
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {Editor} editor @param {Film} film */
function drawRows(editor, film) {
  const earlier = rows;
  rows = new Map();
  rowsInOrder = film.scenes.map((scene, index) => {
    const key = `${film.id} ${film.firsts.slice(scene.first, scene.last + 1)} ${film.lasts[scene.last]}`;
    const row = earlier.get(key) ?? makeRow(editor, film, scene);
    rows.set(key, row);
    updateRow(row, film, scene, index);
    return row;
  });
  const gone = [...earlier].filter(([key]) => !rows.has(key)).map(([, row]) => row);
  const list = element("scenes");
  let next = null;
  for (const { card } of rowsInOrder.toReversed()) {
    if (!card.isConnected) list.insertBefore(card, next);
    next = card;
  }
  for (const { card, title, middle } of gone) {
    if (title.hasFocus) {
      const keepsStart = film.sceneStarts.some((shot) => film.firsts[shot] === title.frame);
      rowsInOrder[film.sceneOf(film.shotAt(keepsStart ? title.frame : middle))].title.takeOver(title);
    }
    watcher.unobserve(card);
    card.remove();
  }
}

/** @param {Editor} editor @param {Film} film */
export function drawSceneView(editor, film) {
  if (film !== drawn) {
    drawn = film;
    drawRows(editor, film);
  }
  const index = film.sceneOf(editor.shot);
  const [scene, row] = [film.scenes[index], rowsInOrder[index]];
  element("scene").textContent = `Scene ${index + 1} of ${film.scenes.length}`;
  element("scene-title").textContent = film.title(scene);

  const figure = row.shots[editor.shot - scene.first];
  if (figure === selected) return;
  deselect();
  selected = figure;
  row.fill();
  figure.classList.add("playing");
  row.card.classList.add("current");
  revealSelected();
}

/** Scrolls the list alone. Rows get their true height as they come into view, so it may take a few tries. */
function revealSelected(tries = 4) {
  const card = selected?.closest("article");
  if (!selected || !card) return;
  const list = element("scenes");
  const wanted = (card.offsetHeight < list.clientHeight ? card : selected).getBoundingClientRect();
  const { top, bottom } = list.getBoundingClientRect();
  list.scrollTop += Math.min(wanted.top - top, 0) + Math.max(wanted.bottom - bottom, 0);
  if (tries > 1) requestAnimationFrame(() => revealSelected(tries - 1));
}

/** The next drawing scrolls to the shot on show. */
export function deselect() {
  selected?.classList.remove("playing");
  selected?.closest("article")?.classList.remove("current");
  selected = null;
}
