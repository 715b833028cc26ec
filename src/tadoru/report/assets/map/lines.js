// The links' lines on a plane, and where they fall on the canvas.

import { DATA } from "../shared/data.js";
import { clamp, quantiles } from "../shared/numbers.js";
import { EVERY_LINK, LINKS, SEEN_LINKS } from "./links.js";

export const GEOMETRY = DATA.geometry;
export const WEIGHTS = [0.75, 1.15, 1.75]; // of the lines of quiet, middling and busy links

const { offsets, points, keepsRight, usualSpan } = GEOMETRY ?? {};
const BUSY_FROM = quantiles(
  SEEN_LINKS.map((link) => LINKS.trips[link]),
  [0.5, 0.85],
);
const MARGIN_PX = 16;

export const isPlaced = (link) => offsets[link + 1] > offsets[link];
export const tierOf = (link) =>
  (LINKS.trips[link] >= BUSY_FROM[0]) + (LINKS.trips[link] >= BUSY_FROM[1]);
export const thicknessIn = (zoom) => clamp(0.3 * (usualSpan * zoom) ** 0.6, 1, 4.5);

export function boundsOf(links) {
  const box = { left: Infinity, right: -Infinity, top: Infinity, bottom: -Infinity };
  for (const link of links) {
    for (let k = offsets[link]; k < offsets[link + 1]; k++) {
      box.left = Math.min(box.left, points[2 * k]);
      box.right = Math.max(box.right, points[2 * k]);
      box.top = Math.min(box.top, points[2 * k + 1]);
      box.bottom = Math.max(box.bottom, points[2 * k + 1]);
    }
  }
  return box;
}

const BOUNDS = GEOMETRY && EVERY_LINK.map((link) => boundsOf([link]));

export function inSight(links, { x, y, zoom, width, height }) {
  const [wide, high] = [width, height].map((side) => (side / 2 + MARGIN_PX) / zoom);
  return links.filter((link) => {
    const { left, right, top, bottom } = BOUNDS[link];
    return right > x - wide && left < x + wide && bottom > y - high && top < y + high;
  });
}

// Its points, in pixels from the canvas's centre. The two ways of a street each keep right.
export function lineOf(link, view) {
  const [first, last] = [offsets[link], offsets[link + 1] - 1];
  const aside = keepsRight[link] * 0.55 * WEIGHTS[tierOf(link)] * view.thickness;
  const line = [];
  for (let k = first; k <= last; k++) {
    const before = 2 * Math.max(k - 1, first);
    const after = 2 * Math.min(k + 1, last);
    const east = points[after] - points[before];
    const south = points[after + 1] - points[before + 1];
    const turn = aside / (Math.sqrt(east * east + south * south) || 1);
    line.push({
      x: (points[2 * k] - view.x) * view.zoom - south * turn,
      y: (points[2 * k + 1] - view.y) * view.zoom + east * turn,
    });
  }
  return line;
}

export const apart = (from, to) => Math.hypot(to.x - from.x, to.y - from.y);

export const extentOf = (line) =>
  line.reduce((sum, point, k) => sum + apart(line[k - 1] ?? point, point), 0);

// The points, with the line's angle, at `first` pixels along it and at each `gap` after that.
export function stepsAlong(line, first, gap = Infinity) {
  const steps = [];
  let ahead = first;
  for (let k = 1; k < line.length; k++) {
    const [from, to] = [line[k - 1], line[k]];
    const [span, angle] = [apart(from, to), Math.atan2(to.y - from.y, to.x - from.x)];
    for (; ahead <= span; ahead += gap) {
      steps.push({
        x: from.x + ahead * Math.cos(angle),
        y: from.y + ahead * Math.sin(angle),
        angle,
      });
    }
    ahead -= span;
  }
  return steps;
}

export const middleOf = (line) => stepsAlong(line, extentOf(line) / 2)[0];
