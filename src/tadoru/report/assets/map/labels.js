// Street names on the map: the busiest first, wherever there is room.

import { THEME } from "../shared/theme.js";
import { apart, GEOMETRY, lineOf, middleOf, stepsAlong } from "./lines.js";
import { busiestFirst, streetOf } from "./links.js";

const SHORTEST_USUAL_LINK_PX = 12; // from farther out, names would hide the roads
const MOST_TRIED = 3000;
const CELL_PX = 18;
const REPEAT_PX = 420;
const LIFT_PX = 7; // clear of the road's own colour

const cellOf = ({ x, y }) => `${Math.floor(x / CELL_PX)} ${Math.floor(y / CELL_PX)}`;

// A baseline of this width, beside a line's middle and the right way up.
function baselineBy(line, width, lift) {
  const middle = middleOf(line);
  const angle = Math.atan(Math.tan(middle.angle));
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const [x, y] = [middle.x + lift * sin, middle.y - lift * cos];
  const ends = [-0.5, 0.5].map((share) => ({
    x: x + share * width * cos,
    y: y + share * width * sin,
  }));
  return { x, y, angle, ends };
}

function write(pen, name, { x, y, angle }) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(angle);
  pen.strokeText(name, 0, 0);
  pen.fillText(name, 0, 0);
  pen.restore();
}

export function writeStreetNames(pen, view, links, lineToAvoid) {
  if (GEOMETRY.usualSpan * view.zoom < SHORTEST_USUAL_LINK_PX) return;
  Object.assign(pen, {
    fillStyle: THEME.text,
    strokeStyle: THEME.card,
    lineWidth: 3,
    textAlign: "center",
    textBaseline: "middle",
  });
  const taken = new Set(stepsAlong(lineToAvoid, 0, CELL_PX / 2).map(cellOf));
  const written = [];
  const isCut = ({ x, y }) => Math.abs(x) > view.width / 2 || Math.abs(y) > view.height / 2;
  for (const link of busiestFirst(links.filter(streetOf)).slice(0, MOST_TRIED)) {
    const name = streetOf(link);
    const width = pen.measureText(name).width + CELL_PX;
    const place = baselineBy(lineOf(link, view), width, LIFT_PX + 1.5 * view.thickness);
    if (place.ends.some(isCut)) continue;
    if (written.some((other) => other.name === name && apart(other, place) < REPEAT_PX)) continue;
    const steps = stepsAlong(place.ends, 0, CELL_PX / 2);
    if (steps.some((step) => taken.has(cellOf(step)))) continue;
    for (const { x, y } of steps) {
      for (const [right, down] of [
        [1, 1],
        [1, -1],
        [-1, 1],
        [-1, -1],
      ]) {
        taken.add(cellOf({ x: x + (right * CELL_PX) / 2, y: y + (down * CELL_PX) / 2 }));
      }
    }
    written.push({ ...place, name });
    write(pen, name, place);
  }
}
