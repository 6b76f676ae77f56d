// The timeline is one canvas, so that thousands of cuts cost no more than a few.

export const LABEL_NAMES = { 1: "yes", 0: "no", "-1": "unsure" };

export function drawTimeline(canvas, film, labels, cut, showModel) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
  const [line, accent, tint, ink, yes, no, unsure] = ["line", "accent", "tint", "ink", "yes", "no", "maybe"]
    .map((name) => style.getPropertyValue(`--${name}`));
  const x = (number) => (film.edges[number + 1] / film.edges.at(-1)) * width, floor = height - 16;
  const box = (colour, ...shape) => { pen.fillStyle = colour; pen.fillRect(...shape); };
  pen.scale(devicePixelRatio, devicePixelRatio);
  box(line, 0, floor + 2, width, 14);
  for (let number = 0; number < film.frames.length - 1; number++) {
    const tall = showModel ? Math.max(2, film.scores[number] * (floor - 6)) : 6;
    box(showModel && film.predicted[number] ? accent : tint, x(number) - 1, floor - tall, 2, tall);
    const label = labels[film.frames[number + 1]];
    if (label !== undefined) box({ yes, no, unsure }[LABEL_NAMES[label]], x(number) - 1.5, floor + 2, 3, 14);
  }
  box(ink, x(cut) - 0.5, 0, 1, height);
  box(ink, x(cut) - 4, 0, 8, 4);
}

export function nearestCut(film, time) {
  const distances = film.edges.slice(1, -1).map((edge) => Math.abs(edge - time));
  return distances.reduce((best, distance, cut) => (distance < distances[best] ? cut : best), 0);
}
