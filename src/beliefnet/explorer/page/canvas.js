// The picture, with panning and zooming.
import { byId, fill, parseSvg } from "./elements.js";

const canvas = byId("canvas");
const DRAG_PIXELS = 4;
const KEY_MOVES = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] };
const view = { x: 0, y: 0, scale: 1 }; // the point at the centre, and pixels for each unit
let size = [1, 1];

function apply() {
  const [width, height] = [canvas.clientWidth / view.scale, canvas.clientHeight / view.scale];
  const box = [view.x - width / 2, view.y - height / 2, width, height];
  canvas.firstChild?.setAttribute("viewBox", box.join(" "));
}

function pan(right, down) {
  view.x += right / view.scale;
  view.y += down / view.scale;
  apply();
}

// The point that far from the centre stays where it is.
function zoom(factor, right = 0, down = 0) {
  pan(right, down);
  view.scale = Math.min(Math.max(view.scale * factor, 0.05), 4);
  pan(-right, -down);
}

function fromCentre(x, y) {
  const frame = canvas.getBoundingClientRect();
  return [x - frame.x - frame.width / 2, y - frame.y - frame.height / 2];
}

export function fit() {
  const scale = Math.min(canvas.clientWidth / size[0], canvas.clientHeight / size[1], 1.4);
  Object.assign(view, { x: size[0] / 2, y: size[1] / 2, scale });
  apply();
}

export function centreOn(part, leastScale = 0) {
  const { x, y, width, height } = part.getBoundingClientRect();
  pan(...fromCentre(x + width / 2, y + height / 2));
  zoom(Math.max(leastScale / view.scale, 1));
}

export function showPicture(text, prepare) {
  const svg = parseSvg(text);
  const next = ["width", "height"].map((name) => Number(svg.getAttribute(name)));
  const isNew = String(next) !== String(size);
  size = next;
  prepare(svg);
  fill(canvas, svg);
  if (isNew) fit();
  else apply();
}

canvas.addEventListener("pointerdown", (start) => {
  let last = start;
  canvas.onpointermove = (event) => {
    const [right, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
    if (!event.buttons || (last === start && Math.hypot(right, down) < DRAG_PIXELS)) return;
    canvas.setPointerCapture(event.pointerId); // which also keeps a drag from ending in a click
    pan(right, down);
    last = event;
  };
});
canvas.addEventListener("pointerup", () => (canvas.onpointermove = null));
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 500), ...fromCentre(event.clientX, event.clientY));
}, { passive: false });
canvas.addEventListener("keydown", ({ key }) => {
  if (key in KEY_MOVES) pan(...KEY_MOVES[key]);
  if ("+=-".includes(key)) zoom(key === "-" ? 0.8 : 1.25);
  if (key === "0") fit();
});
canvas.addEventListener("keyup", ({ key, target }) => {
  const { x, y, width, height } = target.getBoundingClientRect();
  const [right, down] = fromCentre(x + width / 2, y + height / 2).map(Math.abs);
  const isOutside = 2 * right > canvas.clientWidth || 2 * down > canvas.clientHeight;
  if (key === "Tab" && isOutside) centreOn(target);
});
byId("zoom-in").onclick = () => zoom(1.25);
byId("zoom-out").onclick = () => zoom(0.8);
byId("fit").onclick = fit;
new ResizeObserver(apply).observe(canvas);
