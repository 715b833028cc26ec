// The two pictures of the grid, and the edges picked on them.

import { surface } from "../shared/charts.js";
import { colourScale } from "../shared/colours.js";
import { DATA } from "../shared/data.js";
import { byId } from "../shared/elements.js";
import { clamp, counted, number, percent } from "../shared/numbers.js";
import { THEME } from "../shared/theme.js";
import {
  BELIEFS,
  believed,
  EDGES,
  errorsAt,
  LINE,
  learntBy,
  onEdge,
  pathsOf,
  SIZE,
  totalOf,
  usesBefore,
} from "./game.js";

const BORDER = 0.75; // cells from a board's corner to the first vertex
const CELLS = LINE + 2 * BORDER;
const LENGTHS = { low: 1000, high: 9000 };
const TRUTH = { values: () => EDGES, scale: LENGTHS };
const LAYERS = {
  estimate: { values: (k) => believed("means", k), scale: LENGTHS },
  error: { values: errorsAt, scale: { low: -3000, high: 3000, palette: "signed" } },
  uncertainty: { values: (k) => believed("sds", k), scale: { low: 50, high: 2000, log: true } },
  // A split lies at the far end of an edge. A line's last entry is its chance of having none.
  splits: {
    values: (k) => believed("splits", k).map((chance, edge) => (edge % LINE < LINE - 1) * chance),
    scale: { low: 0.02, high: 1, log: true, format: percent },
    shift: 0.5,
    blankAtZero: true,
  },
  visits: { values: usesBefore, scale: { low: 1, high: 100, log: true }, blankAtZero: true },
};

let picked = []; // one edge, or a stretch of a line in order
let pickedIn = null; // the query that a stretch belongs to; an edge stays picked through all

export function pickStretch(edges, k) {
  [picked, pickedIn] = [edges, k];
}

function drawBoard(name, k, { values, scale, shift = 0, blankAtZero = false }) {
  const { pen, width } = surface(byId(name));
  pen.scale(width / CELLS, width / CELLS);
  pen.translate(BORDER, BORDER);
  const stroke = (edges, colour, thickness, lineCap = "round", from = 0, to = 1) => {
    pen.beginPath();
    for (const edge of edges) {
      pen.moveTo(...onEdge(edge, from));
      pen.lineTo(...onEdge(edge, to));
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness, lineCap });
    pen.stroke();
  };
  const [colours, figures] = [colourScale(scale), values(k)];
  const isDrawn = (value) => value || !blankAtZero;
  const paint = (edges) => {
    stroke(edges, THEME.rule, 0.06);
    for (const edge of edges.filter((edge) => isDrawn(figures[edge])))
      stroke([edge], colours.colour(figures[edge]), 0.36, "butt", shift + 0.1, shift + 0.9);
  };
  // Round the edges, and not over them, since their colours are what explains a path.
  const outline = (...groups) => {
    const all = groups.flatMap(([edges]) => edges);
    stroke(all, THEME.card, 1.15);
    for (const [edges, colour, ...dash] of groups) stroke(edges, colour, 0.92, ...dash);
    stroke(all, THEME.card, 0.54);
    paint(shift ? [...EDGES.keys()] : all);
  };
  paint([...EDGES.keys()]);
  colours.showIn(byId(`${name}-legend`), figures.filter(isDrawn));

  const { chosen, shortest } = pathsOf(k);
  outline(
    [shortest, THEME.text],
    [chosen, THEME.second],
    [shortest, THEME.text, "butt", 0.3, 0.7], // so that it shows where the two run together
    [picked, THEME.changed],
  );
  const [si, sj, ti, tj] = DATA.queries[k];
  pen.beginPath();
  pen.arc(sj, si, 0.36, 0, 2 * Math.PI);
  pen.rect(tj - 0.33, ti - 0.33, 0.66, 0.66);
  Object.assign(pen, { fillStyle: THEME.text, strokeStyle: THEME.card, lineWidth: 0.1 });
  pen.fill();
  pen.stroke();
}

function describeSplit(k) {
  const end = picked.at(-1);
  const chance = percent(believed("splits", k)[end]);
  const event = end % LINE < LINE - 1 ? "splits at its end" : "does not split";
  return `the line ${event} with a chance of ${chance}`;
}

// Each readout has the belief, since a phone shows only one board at a time.
function describePicked(k) {
  if (!picked.length) return ["Point at an edge or tap it, for its figures.", ""];
  const [from, to] = [onEdge(picked[0], 0), onEdge(picked.at(-1), 1)].map(
    ([column, row]) => `(${row}, ${column})`,
  );
  const [length, single] = [totalOf(picked), picked.length === 1];
  const uses = Math.round((10 * totalOf(picked, usesBefore(k))) / picked.length) / 10;
  const place = `${from} to ${to}: length ${number(length)}`;
  const truth = `${place}, with ${counted(uses, "earlier use")}${single ? "" : " an edge"}`;
  if (!BELIEFS) return [truth, truth];
  const mean = totalOf(picked, believed("means", k));
  const sd = single ? ` ± ${number(believed("sds", k)[picked[0]])}` : "";
  const belief = `believed ${number(mean)}${sd}`;
  const layer = byId("layer").value === "splits" ? describeSplit(k) : belief;
  return [`${truth}; ${belief}`, `${place}, ${layer}`];
}

function describeLayer(k) {
  if (byId("layer").value === "visits") return "";
  const error = Math.hypot(...errorsAt(k)) / Math.sqrt(EDGES.length);
  const held = learntBy(k) < k ? ", its last known belief" : "";
  return `after ${counted(learntBy(k), "total")}${held} · RMS error ${number(error)}`;
}

export function drawBoards(k) {
  if (pickedIn !== null && pickedIn !== k) [picked, pickedIn] = [[], null];
  drawBoard("truth", k, TRUTH);
  drawBoard("belief", k, LAYERS[byId("layer").value]);
  [byId("edge").textContent, byId("edge-belief").textContent] = describePicked(k);
  byId("layer-note").textContent = describeLayer(k);
}

// The edge of a row, or of a column, whose middle is nearest to a point.
function edgeNear([x, y], inRow) {
  const [across, along] = inRow ? [y, x] : [x, y];
  const line = clamp(Math.round(across), 0, LINE) + (inRow ? 0 : SIZE);
  return line * LINE + clamp(Math.floor(along), 0, LINE - 1);
}

function pointedAt({ offsetX, offsetY, target }) {
  const point = [offsetX, offsetY].map((at) => (at * CELLS) / target.clientWidth - BORDER);
  const [offColumn, offRow] = point.map((at) => Math.abs(at - clamp(Math.round(at), 0, LINE)));
  return [edgeNear(point, offRow <= offColumn)];
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// What a key picks, if it is one of a board's. The first press picks the shortest path's start.
function keyedTo(key, k) {
  if (key !== "Enter" && !ARROWS[key]) return null;
  if (!picked.length) return [pathsOf(k).shortest[0]];
  const [[x, y], inRow] = [onEdge(picked[0], 0), picked[0] < SIZE * LINE];
  if (key === "Enter") return [edgeNear([x, y], !inRow)];
  return [edgeNear([x + ARROWS[key][0], y + ARROWS[key][1]], inRow)];
}

export function watchBoards(turn) {
  const pick = (edges) => {
    if (String(edges) === String(picked)) return;
    [picked, pickedIn] = [edges, null];
    drawBoards(turn());
  };
  addEventListener("keydown", (event) => event.key === "Escape" && pick([]));
  for (const board of document.querySelectorAll(".board")) {
    board.addEventListener("click", (event) => pick(pointedAt(event)));
    board.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "touch") pick(pointedAt(event)); // a finger is scrolling
    });
    // So that after a click the arrows still step through the queries.
    board.addEventListener("mousedown", (event) => event.preventDefault());
    board.addEventListener("keydown", (event) => {
      const edges = keyedTo(event.key, turn());
      if (!edges) return;
      event.preventDefault();
      pick(edges);
    });
  }
}
