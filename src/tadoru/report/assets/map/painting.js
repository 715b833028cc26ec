// The map's picture, from the bottom up: roads, the route, changes, the selection and names.

import { THEME } from "../shared/theme.js";
import { CHANGED_LINKS } from "./changes.js";
import { writeStreetNames } from "./labels.js";
import { extentOf, inSight, lineOf, middleOf, stepsAlong, tierOf, WEIGHTS } from "./lines.js";
import { EVERY_LINK, LINKS, tailOf } from "./links.js";
import { drawArrow, drawDiamond, drawPin, strokeLines } from "./marks.js";
import { ROUTE } from "./route.js";
import { SELECTION } from "./selection.js";

const GUESS_OPACITY = 0.35;
const ARROW_GAP_PX = 56;
const SMALLEST_ARROW_PX = 2.5;
const SHORTEST_WITH_ARROW_PX = 40;
const LONGEST_WITH_DIAMOND_PX = 40;

// `colouring` is { colours, shades, isGuess }: link k has colours[shades[k]], and 0 is at the bottom.
function drawRoads(pen, view, links, { colours, shades }) {
  const layerOf = (link) => (shades[link] && tierOf(link)) * colours.length + shades[link];
  const layers = [...Map.groupBy(links, layerOf)].sort(([a], [b]) => a - b);
  for (const [layer, own] of layers) {
    const lines = own.map((link) => lineOf(link, view));
    const weight = WEIGHTS[Math.floor(layer / colours.length)];
    strokeLines(pen, lines, colours[layer % colours.length], weight * view.thickness);
  }
}

function drawDirections(pen, view, links, colour, sizeOf) {
  for (const link of links.filter(
    (one) => LINKS.directed[one] && sizeOf(one) >= SMALLEST_ARROW_PX,
  )) {
    const line = lineOf(link, view);
    if (extentOf(line) > SHORTEST_WITH_ARROW_PX)
      drawArrow(pen, middleOf(line), colour, sizeOf(link));
  }
}

// In their own colours, inside an outline.
function drawOutlined(pen, view, links, colouring, outline) {
  const lines = links.map((link) => lineOf(link, view));
  const widest = WEIGHTS.at(-1) * view.thickness;
  strokeLines(pen, lines, outline, widest + 7);
  strokeLines(pen, lines, THEME.card, widest + 2);
  drawRoads(pen, view, links, colouring);
  drawDirections(pen, view, links, outline, () => widest / 2 + 5);
}

function drawChanges(pen, view, colouring) {
  const links = inSight(CHANGED_LINKS, view);
  drawOutlined(pen, view, links, colouring, THEME.changed);
  for (const line of links.map((link) => lineOf(link, view))) {
    if (extentOf(line) < LONGEST_WITH_DIAMOND_PX) drawDiamond(pen, middleOf(line), THEME.changed);
  }
}

const routeLine = (view) =>
  ROUTE.links.flatMap((link, k) => {
    const line = lineOf(link, view);
    return tailOf(link) === ROUTE.nodes[k] ? line : line.reverse();
  });

function drawRoute(pen, view, line) {
  const width = view.thickness + 6;
  const isInSight = ({ x, y }) => Math.abs(x) < view.width / 2 && Math.abs(y) < view.height / 2;
  strokeLines(pen, [line], THEME.card, width + 4);
  strokeLines(pen, [line], THEME.second, width);
  for (const step of stepsAlong(line, ARROW_GAP_PX / 2, ARROW_GAP_PX).filter(isInSight)) {
    drawArrow(pen, step, THEME.card, 0.42 * width);
  }
}

export function paint(pen, view, colouring) {
  const links = inSight(EVERY_LINK, view);
  const route = ROUTE ? routeLine(view) : [];
  pen.save();
  Object.assign(pen, { lineJoin: "round", lineCap: view.thickness > 1.5 ? "round" : "butt" });
  drawRoads(pen, view, links, colouring);
  drawDirections(
    pen,
    view,
    links,
    THEME.card,
    (link) => (WEIGHTS[tierOf(link)] * view.thickness) / 2,
  );
  if (colouring.isGuess) {
    Object.assign(pen, { fillStyle: THEME.card, globalAlpha: 1 - GUESS_OPACITY });
    pen.fillRect(-view.width / 2, -view.height / 2, view.width, view.height);
  }
  Object.assign(pen, { globalAlpha: 1, lineCap: "round" });
  drawRoute(pen, view, route);
  drawChanges(pen, view, colouring);
  drawOutlined(pen, view, inSight(SELECTION.links, view), colouring, THEME.text);
  writeStreetNames(pen, view, links, route);
  if (route.length) {
    drawPin(pen, route[0], "A");
    drawPin(pen, route.at(-1), "B");
  }
  pen.restore();
}
