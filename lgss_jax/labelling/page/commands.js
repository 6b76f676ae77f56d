// Everything that a key or a button does. A button names its command in `data-command`.

/** @import {Editor} from "./editor.js" */
/** @import {Film} from "./film.js" */
/** @import {Finder} from "./finder.js" */
/** @import {Change, Label} from "./types.js" */
import { element } from "./dom.js";
import * as edits from "./edits.js";
import { focusTitle } from "./scene-view.js";

/**
 * @typedef {object} Command
 * @property {string} key
 * @property {() => void} run
 * @property {boolean} [enabled] True unless given.
 * @property {boolean} [repeats] A held key or a double click does it again. Otherwise those are slips.
 * @property {string} [view] The only view that it works in.
 */

/**
 * The commands as things stand.
 * @param {Editor} editor
 * @param {Film} film
 * @param {Finder} finder
 */
function commandsFor(editor, film, finder) {
  const { cut, shot, frame, settings, player } = editor;
  const scene = film.scenes[film.sceneOf(shot)];
  const [here, lowest] = settings.view === "cut" ? [cut, 1] : [shot, 0];

  /** @param {string} key @param {Label} label @returns {Command} */
  const answer = (key, label) => ({
    key,
    view: "cut",
    enabled: cut > 0 && !editor.isAtEnd,
    run: () => editor.answer(label),
  });

  /**
   * @param {string} key
   * @param {Change[]} changes
   * @param {string} [view]
   * @param {number} [thenShot]
   * @returns {Command}
   */
  const edit = (key, changes, view, thenShot) => ({
    key,
    view,
    enabled: changes.length > 0,
    run() {
      editor.edit(changes);
      if (thenShot !== undefined) editor.goToShot(thenShot);
    },
  });

  /** @param {string} key @param {number | undefined} target @returns {Command} */
  const go = (key, target) => ({
    key,
    repeats: true,
    enabled: target !== undefined && film.cuts.length > 0,
    run: () => editor.goToShot(Math.max(target ?? here, lowest)),
  });

  /** @param {1 | -1} step */
  const moveStart = (step) => ({
    ...edit(
      step < 0 ? "shift+arrowleft" : "shift+arrowright",
      edits.moveStart(film, scene, step),
      "scenes",
      scene.first + step,
    ),
    repeats: true,
  });

  const previousScene = go(
    "[",
    film.sceneStarts.findLast((start) => start < here && start >= lowest),
  );
  const nextScene = go(
    "]",
    film.sceneStarts.find((start) => start > here),
  );
  /** @type {Record<string, Command>} */
  const commands = {
    yes: answer("y", 1),
    no: answer("n", 0),
    unsure: answer("u", -1),
    clear: edit("x", edits.label(film, here, null)),
    undo: {
      key: "z",
      repeats: true,
      enabled: editor.history.done.length > 0,
      run: () => editor.retrace("undo"),
    },
    redo: {
      key: "shift+z",
      repeats: true,
      enabled: editor.history.undone.length > 0,
      run: () => editor.retrace("redo"),
    },

    split: edit("s", edits.split(film, shot), "scenes"),
    merge: edit("j", edits.merge(film, scene), "scenes"),
    earlier: moveStart(-1),
    later: moveStart(1),
    title: {
      key: "t",
      // In either view, or the letters of the title would be taken for commands.
      run() {
        editor.configure({ view: "scenes" });
        focusTitle(scene);
      },
    },
    accept: {
      key: "a",
      view: "scenes",
      run() {
        editor.edit(edits.accept(film, scene));
        if (scene.last < film.cuts.length) editor.goToShot(scene.last + 1);
      },
    },

    "add-cut": edit("c", edits.addCut(film, frame)),
    "move-cut": edit("h", edits.moveCut(film, frame)),
    "remove-cut": {
      key: "d",
      enabled: here > 0 && !editor.isAtEnd,
      run() {
        editor.edit(edits.removeCut(film, here));
        // Otherwise the cut before would be on show, and the next key would replace its label.
        if (settings.view === "cut") editor.moveOnFrom(here - 1);
      },
    },

    previous: go("arrowleft", here - 1),
    next: go("arrowright", here + 1),
    "previous-scene": previousScene,
    "next-scene": nextScene,
    up: { ...go("arrowup", film.scenes[film.sceneOf(shot) - 1]?.first), view: "scenes" },
    down: { ...nextScene, key: "arrowdown", view: "scenes" },
    doubt: go("l", film.opinion ? editor.nextQuestion(here) : undefined),
    unreviewed: go("r", editor.nextUnreviewed(here)),

    "previous-frame": { key: ",", repeats: true, run: () => editor.goToFrame(frame - 1) },
    "next-frame": { key: ".", repeats: true, run: () => editor.goToFrame(frame + 1) },
    play: {
      key: " ",
      enabled: player.isReady,
      run: () => (player.video.paused ? player.play() : player.video.pause()),
    },
    preview: { key: "p", enabled: player.isReady && cut > 0, run: () => editor.preview() },
    mute: { key: "", run: () => (player.video.muted = !player.video.muted) },

    view: { key: "v", run: () => editor.configure({ view: settings.view === "cut" ? "scenes" : "cut" }) },
    "cut-view": { key: "", run: () => editor.configure({ view: "cut" }) },
    "scene-view": { key: "", run: () => editor.configure({ view: "scenes" }) },
    order: {
      key: "o",
      view: "cut",
      enabled: Boolean(film.opinion),
      run: () => editor.configure({ inOrder: !settings.inOrder }),
    },
    blind: {
      key: "b",
      enabled: Boolean(film.state.opinion),
      run: () => editor.configure({ hidePredictions: !settings.hidePredictions }),
    },
    search: { key: "/", enabled: editor.session.searchable, run: () => element("words").focus() },
    similar: { key: "m", enabled: editor.session.searchable, run: () => finder.findLike(film, frame) },
  };
  return commands;
}

export class Controls {
  /** @param {Editor} editor @param {Finder} finder */
  constructor(editor, finder) {
    this.editor = editor;
    this.finder = finder;
    addEventListener("keydown", (event) => this.#pressed(event));
    // Firefox clicks a focused button when Space comes up, even if the press was prevented.
    addEventListener("keyup", (event) => event.key === " " && !isForBrowser(event) && event.preventDefault());
    addEventListener("click", (event) => this.#clicked(event));
  }

  /** @returns {Record<string, Command>} */
  #available() {
    const { film, opening, settings } = this.editor;
    if (!film || opening) return {};
    const commands = Object.entries(commandsFor(this.editor, film, this.finder));
    return Object.fromEntries(commands.filter(([, { view }]) => !view || view === settings.view));
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    if (isForBrowser(event)) return;
    const key = event.key.toLowerCase();
    // Many keyboards need AltGr or Option for the brackets.
    const isBracket = "[]".includes(key) && !event.metaKey;
    const isUndo = key === "z" && !event.altKey;
    if ((event.ctrlKey || event.metaKey || event.altKey) && !isBracket && !isUndo) return;
    const commands = Object.values(this.#available());
    const shifted = event.shiftKey ? commands.find((command) => command.key === `shift+${key}`) : undefined;
    const command = shifted ?? commands.find((other) => other.key === key);
    // Enter on a focused button clicks it, and would go on doing so while it is held.
    if (command || (key === "enter" && event.repeat)) event.preventDefault();
    if (command && command.enabled !== false && (command.repeats || !event.repeat)) command.run();
  }

  /**
   * A button with `data-shot` acts on that shot.
   * @param {MouseEvent} event
   */
  #clicked(event) {
    const button = event.target instanceof Element && event.target.closest("[data-command], [data-shot]");
    if (!(button instanceof HTMLElement) || this.editor.opening) return;
    const { command: name = "", shot } = button.dataset;
    // The first click has moved things, so the second would hit something that was not meant.
    if (event.detail > 1 && (shot || !this.#available()[name]?.repeats)) return;
    if (shot) this.editor.goToShot(Number(shot));
    const command = this.#available()[name];
    if (command && command.enabled !== false) command.run();
  }

  draw() {
    const commands = this.#available();
    for (const button of document.querySelectorAll("button[data-command]:not([data-shot])")) {
      const command = commands[button.getAttribute("data-command") ?? ""];
      button.toggleAttribute("disabled", !command || command.enabled === false);
    }
  }
}

/**
 * A key in a field, the film selector or a dialog is no command.
 * @param {KeyboardEvent} event
 */
function isForBrowser({ target }) {
  const isField = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  return isField || document.querySelector("dialog[open]") !== null;
}
