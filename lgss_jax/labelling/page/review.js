// Names and subtitles reach the page only through textContent.

import { LABEL_NAMES, drawTimeline, nearestCut } from "./timeline.js";

const $ = (id) => document.getElementById(id);
const video = $("video");
const VERDICTS = { 1: "Saved: boundary", 0: "Saved: same scene", "-1": "Saved: unsure" };
let film, labels = {}, cut = 0, stopAt = Infinity, queue = Promise.resolve();

const cutCount = () => film.frames.length - 1;
const labelOf = (number) => labels[film.frames[number + 1]];
const showModel = () => film.scores !== null && !$("blind").checked;
const address = (id = film.id) => `/api/films/${id}`;
const clock = (seconds) => new Date(1000 * seconds).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

async function call(path, method = "GET", body) {
  const response = await fetch(path, { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(typeof answer.detail === "string" ? answer.detail : response.statusText);
  return answer;
}

// Actions run one after another, so that fast typing marks the cuts that it was meant to.
function act(action, failure = "That did not work") {
  queue = queue.then(action).then(
    () => { $("error").hidden = true; },
    (error) => Object.assign($("error"), { hidden: false, textContent: `${failure}: ${error.message}` }),
  ).then(() => film && draw());
}

// Each tab undoes its own decisions, also after a reload.
function withHistory(change) {
  const history = JSON.parse(sessionStorage.getItem(film.id) ?? "[]"), result = change(history);
  sessionStorage.setItem(film.id, JSON.stringify(history));
  return result;
}

function keyframe(id, shot, start, onclick) {
  const picture = make("img", { src: `${address(id)}/shots/${shot}`, alt: `Shot ${shot}` });
  return make("figure", { onclick }, picture, make("figcaption", { className: "stamp", textContent: clock(start) }));
}

function draw() {
  const label = labelOf(cut), name = LABEL_NAMES[label] ?? "";
  $("cut").textContent = cutCount() ? `Cut ${cut + 1} of ${cutCount()}, at ${clock(film.edges[cut + 1])}` : "This video is one shot";
  $("opinion").textContent = showModel() && cutCount()
    ? `The model says ${film.predicted[cut] ? "boundary" : "same scene"}: ${Math.round(100 * film.scores[cut])}% for a boundary.`
    : "Does a new scene start here?";
  Object.assign($("verdict"), { textContent: VERDICTS[label] ?? "Not reviewed", className: name });
  $("progress").textContent = `${Object.keys(labels).length} of ${cutCount()} cuts reviewed by ${session.labeller}`;
  for (const choice of Object.values(LABEL_NAMES)) {
    $(choice).setAttribute("aria-pressed", choice === name);
    $(choice).disabled = !cutCount();
  }
  $("doubt").disabled = !showModel();
  $("undo").disabled = !withHistory((history) => history.length);
  $("strip").children[3].className = `edge ${name}`;
  drawTimeline($("timeline"), film, labels, cut, showModel());
}

function goTo(number, seek = true) {
  cut = Math.max(0, Math.min(number, cutCount() - 1));
  const frames = [-2, -1, 0, 1, 2, 3].map((offset) => cut + offset).map((shot) => (shot in film.frames
    ? keyframe(film.id, shot, film.edges[shot], () => { video.currentTime = film.edges[shot] + 0.01; })
    : make("div")));
  $("strip").replaceChildren(...frames.slice(0, 3), make("div"), ...frames.slice(3));
  sessionStorage.setItem("place", JSON.stringify([film.id, cut]));
  if (seek) video.currentTime = cutCount() ? film.edges[cut + 1] + 0.01 : 0;
}

async function useProxy() {
  const source = `${address()}/proxy`, id = film.id;
  if (video.src.endsWith(source)) return;
  $("converting").hidden = false;
  while (film.id === id && (await fetch(source, { method: "HEAD" })).status === 202) await new Promise((done) => setTimeout(done, 500));
  if (film.id !== id) return;
  video.src = source;
  $("converting").hidden = true;
}

async function openFilm(id, number) {
  if (film?.id !== id) {
    [film, labels] = [{ id, ...await call(address(id)) }, await call(`${address(id)}/labels`)];
    $("film").value = id;
    $("blind-label").hidden = film.scores === null;
    $("converting").hidden = true;
    video.src = film.needs_proxy ? "" : `${address()}/video`;
  }
  goTo(number);
}

async function decide(label) {
  const frame = film.frames[cut + 1], { id } = await call(`${address()}/decisions`, "POST", { frame, label });
  labels[frame] = label;
  withHistory((history) => history.push([id, frame]));
  goTo(cut + 1);
}

async function undo() {
  const [id, frame] = withHistory((history) => history.at(-1)) ?? [];
  if (!id) return;
  await call(`${address()}/decisions/${id}`, "DELETE");
  withHistory((history) => history.pop());
  labels = await call(`${address()}/labels`);
  goTo(film.frames.indexOf(frame) - 1);
}

function leastCertain() {
  const open = [...film.scores.keys()].filter((number) => labelOf(number) === undefined);
  if (open.length) goTo(open.reduce((a, b) => (Math.abs(film.scores[b] - 0.5) < Math.abs(film.scores[a] - 0.5) ? b : a)));
}

function toScene(step) {
  for (let number = cut + step; number >= 0 && number < cutCount(); number += step) {
    if ((labelOf(number) ?? Number(showModel() && film.predicted[number])) === 1) return goTo(number);
  }
}

async function find(query) {
  $("hits").replaceChildren(make("p", { className: "soft", textContent: "Searching…" }));
  const hits = await call(`/api/search?${new URLSearchParams(query)}`).finally(() => $("hits").replaceChildren());
  $("hits").append(...hits.map((hit) => {
    const open = () => act(async () => { await openFilm(hit.film, hit.shot - 1); scrollTo({ top: 0 }); });
    const text = hit.text || session.films.find(({ id }) => id === hit.film).name;
    return make("div", {}, keyframe(hit.film, hit.shot, hit.start, open), make("p", { className: "soft", textContent: text, title: text }));
  }));
  $("finder").scrollIntoView({ block: "nearest" });
}

const UNSAVED = "Not saved. Is the server still running?";
const CONTROLS = {
  yes: ["y", () => decide(1), UNSAVED],
  no: ["n", () => decide(0), UNSAVED],
  unsure: ["u", () => decide(-1), UNSAVED],
  undo: ["z", undo, UNSAVED],
  previous: ["arrowleft", () => goTo(cut - 1)],
  next: ["arrowright", () => goTo(cut + 1)],
  "previous-scene": ["[", () => toScene(-1)],
  "next-scene": ["]", () => toScene(1)],
  doubt: ["l", leastCertain],
  blind: ["b", () => sessionStorage.setItem("blind", $("blind").checked)],
  similar: ["m", () => find({ film: film.id, time: video.currentTime })],
  play: ["p", () => {
    video.currentTime = Math.max(0, film.edges[cut + 1] - 2);
    stopAt = film.edges[cut + 1] + 2;
    video.play().catch(() => {});
  }],
};

for (const [id, [, action, failure]] of Object.entries(CONTROLS)) $(id).onclick = () => act(action, failure);
document.addEventListener("keydown", (event) => {
  const [id] = Object.entries(CONTROLS).find(([, [key]]) => key === event.key.toLowerCase()) ?? [];
  if (!id || event.target === $("words") || event.ctrlKey || event.metaKey || event.altKey || $(id).hidden) return;
  event.preventDefault();
  if (id === "undo") act(undo, UNSAVED); // Its button wakes only once the decision before is saved.
  else if (!event.repeat || !Object.values(LABEL_NAMES).includes(id)) $(id).click();
}, true);
$("timeline").onclick = (event) => act(() => goTo(nearestCut(film, (event.offsetX / event.target.clientWidth) * film.edges.at(-1))));
$("film").onchange = () => { $("film").blur(); act(() => openFilm($("film").value, 0)); };
$("search").onsubmit = (event) => { event.preventDefault(); $("words").blur(); act(() => find({ words: $("words").value })); };
video.onerror = useProxy;
video.onloadedmetadata = () => (video.videoWidth ? act(() => goTo(cut)) : useProxy());
video.ontimeupdate = () => { if (video.currentTime > stopAt) { stopAt = Infinity; video.pause(); } };
addEventListener("resize", () => film && draw());
// Another tab may have decided meanwhile.
addEventListener("focus", () => act(async () => { labels = await call(`${address()}/labels`); }, "Is the server still running?"));

const session = await call("/api/session");
$("film").append(...session.films.map(({ id, name }) => make("option", { value: id, textContent: name })));
$("finder").hidden = $("similar").hidden = !session.searchable;
$("blind").checked = sessionStorage.getItem("blind") === "true";
const [lastFilm, lastCut] = JSON.parse(sessionStorage.getItem("place") ?? "[]");
act(() => (session.films.some(({ id }) => id === lastFilm) ? openFilm(lastFilm, lastCut) : openFilm(session.films[0].id, 0)));
