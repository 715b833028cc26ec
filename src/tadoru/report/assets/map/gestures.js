// Pointers and keys on the map. Points are in pixels from the canvas's centre.

import { apart } from "./lines.js";

export const ZOOM_STEP = 1.6;
export const CENTRE = { x: 0, y: 0 };
export const CLICK_PX = 4;

const PICK_RADIUS_PX = 12;
const PAN_PX = 60;
const FINE_PAN_PX = 8;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function followPointers(canvas, atlas) {
  const pointers = new Map();
  let travelled = 0;
  const placeOf = (event) => ({
    x: event.offsetX - canvas.clientWidth / 2,
    y: event.offsetY - canvas.clientHeight / 2,
  });

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    travelled = 0;
  });
  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), placeOf(event)];
    if (!before) return;
    const other = [...pointers.values()].find((place) => place !== before);
    pointers.set(event.pointerId, now);
    travelled += apart(before, now);
    if (!other) atlas.pan(now.x - before.x, now.y - before.y);
    else if (apart(before, other) && apart(now, other))
      atlas.zoom(apart(now, other) / apart(before, other), other);
  });
  canvas.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("click", (event) => {
    if (travelled < CLICK_PX) atlas.pick(placeOf(event), PICK_RADIUS_PX);
  });
  const onWheel = (event) => {
    event.preventDefault();
    atlas.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), placeOf(event));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

function followKeys(canvas, atlas) {
  canvas.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return; // the browser's own
    if (key in ARROWS)
      atlas.pan(...ARROWS[key].map((way) => way * (event.shiftKey ? FINE_PAN_PX : PAN_PX)));
    else if (key === "+" || key === "=") atlas.zoom(ZOOM_STEP);
    else if (key === "-") atlas.zoom(1 / ZOOM_STEP);
    else if (key === "Enter" || key === " ") atlas.pick(CENTRE, Infinity);
    else return;
    event.preventDefault();
  });
}

export function followGestures(canvas, atlas) {
  followPointers(canvas, atlas);
  followKeys(canvas, atlas);
}
