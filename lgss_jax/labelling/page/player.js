// The video element. It is addressed by frame, and falls back on a copy where the file itself will not do.

/** @import {Film} from "./film.js" */
import { call, pause, reason } from "./api.js";
import { element, typed } from "./dom.js";

const POLL_MS = 400;
// Nothing that a page can ask reveals whether its browser keeps to a file's timestamps.
const KEEPS_TIMESTAMPS = navigator.userAgent.includes("Chrome/");

export class Player {
  video = typed("video", HTMLVideoElement);
  /** @type {Film | null} */
  #film = null;
  #frame = 0;
  /** The video's clock at the film's first frame. */
  #offset = 0;
  #isCopy = false;
  /** Counts requests for a source, so that an earlier one can tell that it is no longer wanted. */
  #turn = 0;

  /**
   * @param {(frame: number) => void} onFrame Called when the video moves by itself.
   * @param {() => void} onState
   */
  constructor(onFrame, onState) {
    const { video } = this;
    const report = () => {
      if (!this.#film || !this.isReady) return;
      const frame = this.#film.frameAt(video.currentTime - this.#offset);
      if (frame === this.#frame) return;
      this.#frame = frame;
      onFrame(frame);
    };
    const follow = () => {
      report();
      if (!video.paused) requestAnimationFrame(follow);
    };
    video.onseeking = video.ontimeupdate = report;
    video.onplaying = follow;
    video.onplay = video.onpause = video.onvolumechange = video.onemptied = onState;
    video.onloadedmetadata = () => {
      if (!video.videoWidth) return this.#failed(); // It has found only the sound.
      this.seek(this.#frame);
      onState();
    };
    video.onerror = () => this.#failed();
  }

  get isReady() {
    return this.video.readyState >= HTMLMediaElement.HAVE_METADATA && !this.video.error;
  }

  /** @param {Film} film */
  open(film) {
    const { clock, origin, sound } = film.playback;
    this.#film = film;
    this.#turn++;
    this.#say("");
    if (clock === "broken" || (clock === "shifted" && !KEEPS_TIMESTAMPS)) {
      this.#unload();
      this.#useCopy("This browser would show the wrong frames of this file");
      return;
    }
    this.#load("video", origin);
    if (sound && !this.video.canPlayType(sound)) this.#useCopy("This browser cannot play this file's sound");
  }

  /** @param {number} frame */
  seek(frame) {
    this.#frame = frame;
    if (!this.#film || !this.isReady) return;
    // The middle of the frame, so that no rounding can show its neighbour.
    const { times } = this.#film.playback;
    this.video.currentTime = this.#offset + (times[frame] + times[frame + 1]) / 2;
  }

  play() {
    this.video.play().catch(() => {}); // A pause or a new source interrupts it, which is no fault.
  }

  /** @param {"video" | "copy"} source @param {number} offset */
  #load(source, offset) {
    this.#isCopy = source === "copy";
    this.#offset = offset;
    this.video.src = `/api/films/${this.#film?.id}/${source}`;
  }

  #unload() {
    this.video.removeAttribute("src");
    this.video.load();
  }

  async #failed() {
    const [film, wasCopy, turn] = [this.#film, this.#isCopy, ++this.#turn];
    if (!film) return;
    this.#unload();
    // A lost server looks the same as a bad file, and is no reason to convert it.
    const isAlive = await call("alive").then(
      () => true,
      () => false,
    );
    if (turn !== this.#turn) return;
    if (!isAlive) this.#say("The video stopped loading. Is the server still running?", () => this.open(film));
    else if (wasCopy)
      this.#say("The copy does not play.", () => this.#useCopy("The copy did not play", true));
    else this.#useCopy("This browser cannot play this file");
  }

  /** @param {string} why @param {boolean} again Replaces a copy that is there. */
  async #useCopy(why, again = false) {
    const turn = ++this.#turn;
    const address = `films/${this.#film?.id}/conversion`;
    try {
      let status = await call(address, { method: "POST", body: { again } });
      while (status.state === "working" && turn === this.#turn) {
        this.#say(`${why}, so a copy is being made. You can go on working.`);
        await pause(POLL_MS);
        status = await call(address);
      }
      if (turn !== this.#turn) return;
      if (status.state !== "ready") throw new Error(status.error);
      this.#say("");
      this.#load("copy", 0);
    } catch (error) {
      if (turn === this.#turn)
        this.#say(`${why}, and the copy failed: ${reason(error)}`, () => this.#useCopy(why));
    }
  }

  /** @param {string} text @param {() => void} [retry] */
  #say(text, retry) {
    element("converting").hidden = !text;
    element("converting-text").textContent = text;
    element("retry-video").hidden = !retry;
    element("retry-video").onclick = retry ?? null;
  }
}
