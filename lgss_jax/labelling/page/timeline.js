// The timeline is one canvas, so that thousands of cuts cost no more than a few.

/** @import {Editor} from "./editor.js" */
/** @import {Film} from "./film.js" */
import { clock, element, typed } from "./dom.js";

export const LABEL_NAMES = { 1: "yes", 0: "no", "-1": "unsure" };

// In CSS pixels.
const SCENES_HEIGHT = 18;
const LABELS_HEIGHT = 7;
const GAP = 2;
const SNAP = 5;

export class Timeline {
  canvas = typed("timeline", HTMLCanvasElement);
  /** @type {Film | null} */
  #painted = null;

  /** @param {Editor} editor */
  constructor(editor) {
    this.editor = editor;
    this.canvas.onpointerdown = (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.#scrub(event);
    };
    this.canvas.onpointermove = (event) =>
      this.canvas.hasPointerCapture(event.pointerId) && this.#scrub(event);
    const repaint = () => this.#painted && this.#paint(this.#painted);
    new ResizeObserver(repaint).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = repaint;
  }

  /** @param {PointerEvent} event */
  #scrub({ offsetX }) {
    const { film } = this.editor;
    if (!film) return;
    const secondsPerPixel = film.duration / this.canvas.clientWidth;
    const frame = film.frameAt(offsetX * secondsPerPixel);
    const cut = film.nearestCut(frame);
    const snaps = Math.abs(film.start(cut) / secondsPerPixel - offsetX) <= SNAP;
    this.editor.goToFrame(snaps ? film.firsts[cut] : frame, { keepPlaying: true });
  }

  /** @param {Film} film */
  draw(film) {
    if (film !== this.#painted) this.#paint(film);
    const seconds = film.playback.times[this.editor.frame];
    element("playhead").style.left = `${(100 * seconds) / film.duration}%`;
    this.canvas.ariaValueMax = String(film.frameCount - 1);
    this.canvas.ariaValueNow = String(this.editor.frame);
    this.canvas.ariaValueText = clock(seconds);
  }

  /**
   * From the top: the model's chances, the scenes, the labels.
   * @param {Film} film
   */
  #paint(film) {
    this.#painted = film;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    if (!pen) return;
    pen.scale(devicePixelRatio, devicePixelRatio);

    const style = getComputedStyle(this.canvas);
    const names = ["accent", "tint", "line", "ink", "scene", "yes", "no", "unsure"];
    const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    /** @param {string} colour @param {[number, number, number, number]} shape */
    const box = (colour, ...shape) => {
      pen.fillStyle = colours[colour];
      pen.fillRect(...shape);
    };
    const x = (/** @type {number} */ seconds) => (seconds / film.duration) * width;
    const labelsTop = height - LABELS_HEIGHT;
    const scenesTop = labelsTop - GAP - SCENES_HEIGHT;
    const floor = scenesTop - GAP;

    for (const cut of film.cuts) {
      const tall = Math.max(3, film.opinion ? film.chance(cut) * floor : 0);
      box(film.isBoundary(cut) ? "accent" : "tint", x(film.start(cut)) - 1, floor - tall, 2, tall);
    }
    pen.font = "11px system-ui, sans-serif";
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    film.scenes.forEach(({ first, last }, number) => {
      const [left, right, text] = [x(film.start(first)), x(film.end(last)), String(number + 1)];
      box("scene", left + 0.5, scenesTop, Math.max(right - left - 1.5, 0.5), SCENES_HEIGHT);
      pen.fillStyle = colours.ink;
      if (pen.measureText(text).width < right - left - 4) {
        pen.fillText(text, (left + right) / 2, scenesTop + SCENES_HEIGHT / 2 + 1);
      }
    });
    box("line", 0, labelsTop, width, LABELS_HEIGHT);
    // Boundaries go last, so that their many neighbours do not cover them.
    for (const label of /** @type {const} */ ([0, -1, 1])) {
      for (const cut of film.cuts.filter((other) => film.label(other) === label)) {
        box(LABEL_NAMES[label], x(film.start(cut)) - 1.5, labelsTop, 3, LABELS_HEIGHT);
      }
    }
  }
}
