// Plays the report's shots or scenes from the video, or else from their clips, and keeps the timeline in step.
"use strict";

const page = document.body;
const player = document.querySelector("video");
const caption = document.querySelector("#playing");
const strip = document.querySelector(".strip");
const cells = [...strip.querySelectorAll("a")];
const cards = [...document.querySelectorAll(".piece")];
const lead = Number(page.dataset.lead);
const nudge = Number(page.dataset.nudge);
const LAST_FRAME = 8 * nudge; // Two frames: pausing any later could show the next piece.

let source = null; // "video" or "clips", once one is found.
let current = 0;
let stopAt = Infinity;

const startOf = (index) => Number(cards[index].dataset.start);
const endOf = (index) => Number(cards[index].dataset.end);

/** What to add to a time of the film to get the player's. */
const shift = () => (source === "video" ? lead : -Number(cards[current].dataset.clipStart));

/** Resolves to whether the browser can show the file. */
function load(address) {
  return new Promise((resolve) => {
    player.onloadedmetadata = () => resolve(player.videoWidth > 0);
    player.onerror = () => resolve(false);
    player.src = address;
  });
}

async function findSource() {
  for (const address of JSON.parse(page.dataset.videos)) {
    if (await load(address)) return "video";
  }
  const clip = cards.find((card) => card.dataset.clip)?.dataset.clip;
  return clip && (await load(clip)) ? "clips" : null;
}

function mark(index) {
  cells[current].removeAttribute("aria-current");
  cards[current].classList.remove("current");
  current = index;
  cells[index].setAttribute("aria-current", "true");
  cards[index].classList.add("current");
  caption.textContent = cards[index].querySelector("h2").textContent;
  const { offsetLeft, offsetWidth } = cells[index];
  if (offsetLeft < strip.scrollLeft || offsetLeft + offsetWidth > strip.scrollLeft + strip.clientWidth) {
    strip.scrollLeft = offsetLeft - strip.clientWidth / 3;
  }
}

async function play(index, time = startOf(index)) {
  mark(index);
  page.classList.add("watching");
  cards[index].scrollIntoView({ block: "nearest" }); // On a phone the player has just covered it.
  const { clip } = cards[index].dataset;
  if (source === "clips" && player.getAttribute("src") !== clip && !(await load(clip))) {
    caption.textContent += ": its clip is missing";
    return;
  }
  stopAt = source === "video" ? endOf(index) : Infinity;
  player.currentTime = Math.max(time + shift(), 0) + nudge;
  player.play().catch(() => {}); // A later click has interrupted it.
}

/** Runs every frame while playing, since "timeupdate" comes too seldom to stop at a cut. */
function follow() {
  const time = player.currentTime - shift();
  if (!player.paused && time >= stopAt - LAST_FRAME) {
    player.pause();
    player.currentTime = stopAt + shift() - 2 * nudge;
    stopAt = Infinity; // Pressing play goes on into the next piece.
  } else if (source === "video" && (time < startOf(current) || time >= endOf(current))) {
    mark(Math.max(cards.findLastIndex((_, index) => startOf(index) <= time), 0));
  }
  const share = (time - startOf(current)) / (endOf(current) - startOf(current));
  cells[current].style.setProperty("--played", `${100 * Math.min(Math.max(share, 0), 1)}%`);
  if (!player.paused) requestAnimationFrame(follow);
}

function step(by) {
  const index = Math.min(Math.max(current + by, 0), cards.length - 1);
  play(index);
}

function closePlayer() {
  player.pause();
  page.classList.remove("watching");
}

cards.forEach((card, index) => {
  for (const button of card.querySelectorAll("[data-time]")) {
    button.onclick = () => play(index, Number(button.dataset.time));
  }
  cells[index].onclick = () => (source && !player.paused ? play(index) : cue(index));
});

/** Shows a piece's first frame without playing it. */
async function cue(index) {
  mark(index);
  if (source === "clips") await load(cards[index].dataset.clip);
  if (source !== "video") return;
  stopAt = endOf(index);
  player.currentTime = startOf(index) + lead + nudge;
}

player.onplay = follow;
player.onseeking = () => {
  const time = player.currentTime - shift();
  if (time < startOf(current) || time >= endOf(current)) stopAt = Infinity; // The viewer has moved on.
  if (player.paused) follow();
};
document.querySelector("#previous").onclick = () => step(-1);
document.querySelector("#next").onclick = () => step(1);
document.querySelector("#close").onclick = closePlayer;

findSource().then((found) => {
  source = found;
  page.classList.add(found ? "playable" : "alone");
  if (!found) return;
  for (const button of document.querySelectorAll("[data-time]")) button.disabled = false;
  cue(Math.max(cards.findIndex((card) => `#${card.id}` === location.hash), 0));
});
