// Starts the page, and draws it from the editor's state.

/** @import {Film} from "./film.js" */
/** @import {Session} from "./types.js" */
import { openSession, reason } from "./api.js";
import { Controls } from "./commands.js";
import { drawCutView } from "./cut-view.js";
import { clock, element, make, notify, typed } from "./dom.js";
import { setUpDownloads } from "./downloads.js";
import { Editor } from "./editor.js";
import { Finder } from "./finder.js";
import { recall } from "./memory.js";
import { drawProgress } from "./progress.js";
import { deselect, drawSceneView } from "./scene-view.js";
import { Timeline } from "./timeline.js";

/** @param {Editor} editor @param {Film} film */
function drawPlayer({ player, frame, shot }, film) {
  element("time").textContent = clock(film.playback.times[frame]);
  element("frame").textContent = `frame ${frame}`;
  element("play-text").textContent = player.video.paused ? "Play" : "Pause";
  element("mute").ariaPressed = String(player.video.muted);
  element("mute").hidden = !film.playback.sound;
  // Until there is a video, the shot's keyframe stands in.
  const standIn = typed("stand-in", HTMLImageElement);
  const address = `/api/films/${film.id}/keyframes/${film.firsts[shot]}/${film.lasts[shot]}`;
  standIn.hidden = player.isReady;
  if (!standIn.hidden && standIn.getAttribute("src") !== address) standIn.src = address;
}

/** @param {Editor} editor */
function setUpSelector(editor) {
  const selector = typed("film", HTMLSelectElement);
  selector.append(...editor.session.films.map(({ id, name }) => make("option", { value: id }, name)));
  // Someone who chooses by typing may go on typing, and those letters must not become labels.
  let byPointer = false;
  selector.onpointerdown = () => (byPointer = true);
  selector.onkeydown = ({ key }) => {
    byPointer = false;
    if (key === "Escape") selector.blur();
  };
  selector.onchange = () => {
    if (byPointer) selector.blur();
    editor.open(selector.value);
  };
  return selector;
}

/** @param {Session} session */
async function start(session) {
  const editor = new Editor(session, draw);
  const controls = new Controls(editor, new Finder(editor));
  const timeline = new Timeline(editor);
  const selector = setUpSelector(editor);
  setUpDownloads(editor);

  function draw() {
    const { film, settings } = editor;
    const shown = editor.opening ?? film?.id ?? "";
    if (selector.value !== shown) selector.value = shown;
    document.body.dataset.view = settings.view;
    element("stage").inert = !film || Boolean(editor.opening);
    element("cut-tab").ariaPressed = String(settings.view === "cut");
    element("scenes-tab").ariaPressed = String(settings.view === "scenes");
    controls.draw();
    if (!film) return;
    document.title = `${session.films.find(({ id }) => id === film.id)?.name} · Review scenes`;
    document.body.style.setProperty("--aspect", String(film.playback.aspect));
    element("blind").hidden = element("doubt").hidden = !film.state.opinion;
    element("blind").ariaPressed = String(settings.hidePredictions);
    element("chances-key").hidden = !film.opinion;
    drawProgress(editor, film);
    drawPlayer(editor, film);
    timeline.draw(film);
    if (settings.view === "scenes") return drawSceneView(editor, film);
    deselect();
    drawCutView(editor, film);
  }

  addEventListener("focus", () => editor.refresh());
  await editor.open(recall(`film ${session.labeller}`, session.latest));
  editor.outbox.send();
}

openSession().then(start, (error) => notify(`Could not start: ${reason(error)}`, () => location.reload()));
