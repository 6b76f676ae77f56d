// The dialog of exports.

/** @import {Editor} from "./editor.js" */
import { call, pause, reason } from "./api.js";
import { element, make, typed } from "./dom.js";

/** @type {Record<string, string>} */
const NAMES = {
  scenes: "Scenes",
  shots: "Shots",
  labels: "Your labels",
  json: "JSON",
  csv: "CSV",
  vtt: "WebVTT chapters",
  ffmetadata: "FFmpeg chapters",
  youtube: "YouTube chapters",
  edl: "EDL",
  otio: "OpenTimelineIO",
  xml: "Final Cut XML",
  breaks: "Ad breaks",
  html: "HTML report",
  thumbnails: "Thumbnails",
  stills: "Full-size stills",
  clips: "Video clips",
  mp4: "MP4 with chapters",
  mov: "MOV with chapters",
  mkv: "MKV with chapters",
  training: "Training files",
};
const SAVE_WAIT_MS = 100;
const SAVE_WAITS = 100;

/** @param {Editor} editor */
export function setUpDownloads(editor) {
  const dialog = typed("downloads", HTMLDialogElement);
  element("download").onclick = () => {
    const isHidden = Boolean(editor.film?.state.opinion) && editor.settings.hidePredictions;
    say(isHidden ? "The scenes include the model's boundaries, which the page now hides." : "");
    dialog.showModal();
  };
  element("close-downloads").onclick = () => dialog.close();
  for (const [subject, formats] of Object.entries(editor.session.downloads)) {
    const buttons = formats.map((format) => {
      const button = make("button", { id: `download-${subject}-${format}` }, NAMES[format] ?? format);
      button.onclick = async ({ detail }) => {
        if (detail > 1) return;
        button.disabled = true;
        await download(editor, subject, format);
        button.disabled = false;
      };
      return button;
    });
    element("formats").append(make("h3", {}, NAMES[subject]), make("div", {}, ...buttons));
  }
}

/** @param {Editor} editor @param {string} subject @param {string} format */
async function download({ film, outbox }, subject, format) {
  const name = NAMES[format] ?? format;
  say(`Preparing: ${name}…`);
  try {
    for (let waits = 0; outbox.parcels.length; waits++) {
      if (waits === SAVE_WAITS) throw new Error("some changes are not saved yet, and it would lack them.");
      await pause(SAVE_WAIT_MS);
    }
    const { address } = await call(`films/${film?.id}/downloads/${subject}/${format}`, {
      method: "POST",
      slow: true,
    });
    make("a", { href: address, download: "" }).click();
    say("");
  } catch (error) {
    say(`${name}: ${reason(error)}`, "failed");
  }
}

/** @param {string} text @param {string} className */
function say(text, className = "soft") {
  Object.assign(element("download-status"), { textContent: text, className });
}
