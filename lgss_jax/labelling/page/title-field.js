// The field for a scene's title. What is typed in it outlives a regrouping of the rows, and a reload.

/** @import {Editor} from "./editor.js" */
import { make } from "./dom.js";
import * as edits from "./edits.js";

const MAX_TITLE_LENGTH = 500; // As in films.py.

/** @type {TitleField | null} The one with text that is not stored yet. */
let typedIn = null;
addEventListener("pagehide", () => typedIn?.store());

export class TitleField {
  input = make("input", {
    maxLength: MAX_TITLE_LENGTH,
    className: "title",
    ariaLabel: "Title of the scene",
    placeholder: "Name this scene",
  });
  #stored = "";

  /** @param {Editor} editor @param {number} frame The scene's first. */
  constructor(editor, frame) {
    this.editor = editor;
    this.frame = frame;
    this.input.oninput = () => (typedIn = this);
    this.input.onblur = () => this.store();
    this.input.onkeydown = ({ key, isComposing }) => {
      if (isComposing || (key !== "Enter" && key !== "Escape")) return;
      if (key === "Escape") {
        typedIn = null;
        this.show(this.#stored);
      }
      this.input.blur();
    };
  }

  get hasFocus() {
    return document.activeElement === this.input;
  }

  /** @param {string} title The stored one. */
  show(title) {
    this.#stored = title;
    if (typedIn !== this && this.input.value !== title) this.input.value = title;
  }

  store() {
    const { film } = this.editor;
    if (typedIn !== this || !film) return;
    typedIn = null;
    const scene = film.scenes[film.sceneOf(film.shotAt(this.frame))];
    const text = this.input.value.trim();
    if (text !== this.#stored) this.editor.edit(edits.name(film, scene, text));
  }

  /**
   * Takes the text and the focus of a field whose row is about to go. Otherwise the rest of the title would
   * be taken for commands.
   * @param {TitleField} other
   */
  takeOver(other) {
    const { value, selectionStart, selectionEnd } = other.input;
    if (typedIn === other) {
      typedIn = this;
      this.input.value = value;
    }
    this.input.focus();
    this.input.setSelectionRange(selectionStart, selectionEnd);
  }
}
