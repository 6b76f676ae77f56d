// Helpers for the document. Names, titles and subtitles reach it only as text, never as markup.

const PICTURE_RETRY_MS = 1000;

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function typed(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`#${id} is no ${type.name}`);
  return found;
}

/** @param {string} id */
export const element = (id) => typed(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Minutes and seconds, after hours if there are any.
 * @param {number} seconds
 */
export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (/** @type {number} */ part) => String(part).padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/**
 * @param {string} film
 * @param {number} first
 * @param {number} last
 * @param {number} start In seconds.
 */
export function keyframe(film, first, last, start) {
  const picture = make("img", { loading: "lazy", alt: `The shot at ${clock(start)}`, draggable: false });
  const address = `/api/films/${film}/keyframes/${first}/${last}`;
  // The server may be down, or may not have heard of a mended shot yet.
  picture.onerror = () => {
    picture.style.visibility = "hidden";
    setTimeout(() => picture.isConnected && (picture.src = address), PICTURE_RETRY_MS);
  };
  picture.onload = () => (picture.style.visibility = "");
  picture.src = address;
  return make("figure", {}, picture, make("figcaption", { className: "stamp" }, clock(start)));
}

/**
 * Shows a message until it is dismissed or retried, whatever keys are pressed meanwhile.
 * @param {string} text
 * @param {() => void} [retry]
 */
export function notify(text, retry) {
  const notices = element("notices");
  [...notices.children].find((shown) => shown.firstChild?.textContent === text)?.remove();
  const notice = make("p", { className: "banner warning", role: "alert" }, make("span", {}, text));
  if (retry) {
    const onclick = () => {
      notice.remove();
      retry();
    };
    notice.append(make("button", { onclick }, "Try again"));
  }
  notice.append(make("button", { onclick: () => notice.remove() }, "Dismiss"));
  notices.append(notice);
}
