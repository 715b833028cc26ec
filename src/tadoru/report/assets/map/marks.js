// The shapes that the map is made of.

import { THEME } from "../shared/theme.js";

const LINES_AT_ONCE = 16; // long paths are slow to fill
const PIN_RADIUS_PX = 11;
const DIAMOND_PX = 8;

function trace(pen, line) {
  if (line.length) pen.moveTo(line[0].x, line[0].y);
  for (let k = 1; k < line.length; k++) pen.lineTo(line[k].x, line[k].y);
}

export function strokeLines(pen, lines, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  for (let first = 0; first < lines.length; first += LINES_AT_ONCE) {
    pen.beginPath();
    for (const line of lines.slice(first, first + LINES_AT_ONCE)) trace(pen, line);
    pen.stroke();
  }
}

function fillCorners(pen, { x, y, angle }, corners, colour) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  pen.beginPath();
  trace(
    pen,
    corners.map(([ahead, right]) => ({
      x: x + ahead * cos - right * sin,
      y: y + ahead * sin + right * cos,
    })),
  );
  pen.closePath();
  pen.fillStyle = colour;
  pen.fill();
}

function outline(pen) {
  Object.assign(pen, { strokeStyle: THEME.card, lineWidth: 2 });
  pen.stroke();
}

export function drawArrow(pen, step, colour, size) {
  fillCorners(
    pen,
    step,
    [
      [1.3 * size, 0],
      [-size, size],
      [-0.4 * size, 0],
      [-size, -size],
    ],
    colour,
  );
}

export function drawDiamond(pen, point, colour) {
  const size = DIAMOND_PX;
  fillCorners(
    pen,
    { ...point, angle: 0 },
    [
      [size, 0],
      [0, size],
      [-size, 0],
      [0, -size],
    ],
    colour,
  );
  outline(pen);
}

export function drawPin(pen, { x, y }, letter) {
  pen.beginPath();
  pen.arc(x, y, PIN_RADIUS_PX, 0, 2 * Math.PI);
  pen.fillStyle = THEME.text;
  pen.fill();
  outline(pen);
  Object.assign(pen, {
    fillStyle: THEME.card,
    font: "bold 12px system-ui, sans-serif",
    textAlign: "center",
    textBaseline: "middle",
  });
  pen.fillText(letter, x, y + 0.5);
}
