// The playback of one game. Edges are numbered along the rows, and then down the columns.

import { Chart, shareAcross, surface } from "../shared/charts.js";
import { colourScale } from "../shared/colours.js";
import { DATA } from "../shared/data.js";
import { byId } from "../shared/elements.js";
import { number, percent, quantiles, range } from "../shared/numbers.js";
import { keepDrawn, THEME } from "../shared/theme.js";

const { size: SIZE, edges: EDGES, beliefs: BELIEFS } = DATA;
const LINE = SIZE - 1;
const QUERIES = DATA.queries.length;
const slider = byId("query");
const turn = () => slider.valueAsNumber - 1;

// [column, row] of the point that lies `along` edges into a line.
const onLine = (line, along) => (line < SIZE ? [along, line] : [line - SIZE, along]);
const onEdge = (edge, share) => onLine(Math.floor(edge / LINE), (edge % LINE) + share);
const pathOf = (paths, k) => paths.edges.subarray(paths.offsets[k], paths.offsets[k + 1]);
const lengthOf = (path) => path.reduce((sum, edge) => sum + EDGES[edge], 0);

// The latest belief from before this query's total.
const frame = () => Math.min(Math.floor(turn() / BELIEFS.every), BELIEFS.count - 1);
const believed = (name) =>
  BELIEFS[name].subarray(frame() * EDGES.length, (frame() + 1) * EDGES.length);
const errors = () => Array.from(believed("means"), (mean, edge) => mean - EDGES[edge]);

function visits() {
  const counts = new Uint16Array(EDGES.length);
  for (const edge of DATA.chosen.edges.subarray(0, DATA.chosen.offsets[turn() + 1])) counts[edge]++;
  return counts;
}

const LENGTHS = { low: 1000, high: 9000 };
const LAYERS = {
  estimate: { values: () => believed("means"), scale: LENGTHS },
  error: { values: errors, scale: { low: -3000, high: 3000, palette: "signed" } },
  uncertainty: { values: () => believed("sds"), scale: { low: 50, high: 2000, log: true } },
  // A split lies at the far end of an edge. A line's last entry is its chance of having none.
  splits: {
    values: () =>
      Array.from(believed("splits"), (byte, edge) => (edge % LINE < LINE - 1 ? byte / 255 : 0)),
    scale: { low: 0.02, high: 1, log: true, format: percent },
    shift: 0.5,
    blankAtZero: true,
  },
  visits: { values: visits, scale: { low: 1, high: 100, log: true }, blankAtZero: true },
};

function drawBoard(name, { values, scale, shift = 0, blankAtZero = false }, withPaths) {
  const { pen, width } = surface(byId(name));
  const cell = width / (SIZE + 0.5);
  const colours = colourScale(scale);
  pen.scale(cell, cell);
  pen.translate(0.75, 0.75);
  const stroke = (edges, colour, thickness, from = 0, to = 1) => {
    pen.beginPath();
    for (const edge of edges) {
      pen.moveTo(...onEdge(edge, from));
      pen.lineTo(...onEdge(edge, to));
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
    pen.stroke();
  };
  stroke(EDGES.keys(), THEME.rule, 0.06);
  const isDrawn = (value) => value || !blankAtZero;
  const figures = values();
  figures.forEach((value, edge) => {
    if (isDrawn(value)) stroke([edge], colours.colour(value), 0.36, shift + 0.1, shift + 0.9);
  });
  colours.showIn(byId(`${name}-legend`), figures.filter(isDrawn));
  if (!withPaths) return;

  const [chosen, shortest] = [DATA.chosen, DATA.shortest].map((paths) => pathOf(paths, turn()));
  pen.lineCap = "round";
  stroke([...chosen, ...shortest], THEME.card, 0.62);
  stroke(chosen, THEME.second, 0.4);
  pen.setLineDash([0, 1 / 3]);
  stroke(shortest, THEME.text, 0.2);
  pen.setLineDash([]);
  const [si, sj, ti, tj] = DATA.queries[turn()];
  pen.beginPath();
  pen.arc(sj, si, 0.5, 0, 2 * Math.PI);
  pen.rect(tj - 0.45, ti - 0.45, 0.9, 0.9);
  Object.assign(pen, { fillStyle: THEME.text, strokeStyle: THEME.card, lineWidth: 0.15 });
  pen.fill();
  pen.stroke();
}

const NUMBERS = range(QUERIES).map((k) => k + 1);
const RECENT_MEANS = NUMBERS.map((end) => {
  const recent = DATA.ratios.subarray(Math.max(end - 50, 0), end);
  return recent.reduce((sum, ratio) => sum + ratio) / recent.length;
});
const LOWEST_RATIO = Math.min(Math.floor(20 * quantiles(DATA.ratios, [0.02])[0]) / 20, 0.95);

function drawCharts() {
  const chart = (id, up) => new Chart(byId(id), { low: 0, high: QUERIES, label: "query" }, up);
  const ratios = chart("ratios", { low: LOWEST_RATIO, high: 1, label: "ratio" });
  ratios.dots(NUMBERS, DATA.ratios, () => THEME.muted);
  ratios.line(NUMBERS, RECENT_MEANS, THEME.first);
  ratios.cursor(turn() + 1);
  if (!BELIEFS?.spreads) return;

  const times = range(BELIEFS.count).map((k) => k * BELIEFS.every);
  const [lows, medians, highs] = BELIEFS.spreads;
  const spread = chart("spread", { low: 0, high: Math.max(2000, DATA.spread), label: "D" });
  spread.band(times, lows, highs, THEME.first);
  spread.line(times, medians, THEME.first);
  spread.level(DATA.spread);
  spread.cursor(turn() + 1);
  const levels = chart("levels", { low: 0, high: 1, label: "chance", format: percent });
  levels.line(times, BELIEFS.twoLevels, THEME.first);
  levels.level(DATA.levels - 1);
  levels.cursor(turn() + 1);
}

function describe() {
  const k = turn();
  const [si, sj, ti, tj] = DATA.queries[k];
  const [chosen, shortest] = [DATA.chosen, DATA.shortest].map((paths) =>
    number(lengthOf(pathOf(paths, k))),
  );
  byId("status").textContent =
    `Query ${k + 1}: (${si}, ${sj}) to (${ti}, ${tj}) · chosen ${chosen}, reported as ` +
    `${number(DATA.totals[k])} · shortest ${shortest} · ratio ${DATA.ratios[k].toFixed(4)}`;
  let note = "";
  if (byId("layer").value !== "visits") {
    const error = Math.hypot(...errors()) / Math.sqrt(EDGES.length);
    note = `after ${frame() * BELIEFS.every} totals · RMS error ${number(error)}`;
  }
  byId("layer-note").textContent = note;
}

function draw() {
  drawBoard("truth", { values: () => EDGES, scale: LENGTHS }, true);
  drawBoard("belief", LAYERS[byId("layer").value], byId("layer").value === "estimate");
  drawCharts();
  describe();
}

function goTo(query) {
  slider.value = query;
  draw();
}

let playback = null;

function pause() {
  cancelAnimationFrame(playback);
  playback = null;
  byId("play").textContent = "Play";
}

function play() {
  if (turn() === QUERIES - 1) goTo(1);
  let [before, owed] = [performance.now(), 0];
  const advance = () => {
    const now = performance.now();
    owed += (Math.min(now - before, 250) / 1000) * byId("pace").value;
    if (owed >= 1) goTo(turn() + 1 + Math.floor(owed));
    [before, owed] = [now, owed % 1];
    if (turn() === QUERIES - 1) pause();
    else playback = requestAnimationFrame(advance);
  };
  byId("play").textContent = "Pause";
  advance();
}

function describeEdge(event) {
  const [x, y] = [event.offsetX, event.offsetY].map(
    (at) => (at * (SIZE + 0.5)) / event.target.clientWidth - 0.75,
  );
  const distances = EDGES.map((_, edge) =>
    Math.hypot(onEdge(edge, 0.5)[0] - x, onEdge(edge, 0.5)[1] - y),
  );
  const edge = distances.indexOf(Math.min(...distances));
  const [from, to] = [0, 1].map((end) => onEdge(edge, end).reverse().join(", "));
  const belief = BELIEFS
    ? `, believed ${number(believed("means")[edge])} ± ${number(believed("sds")[edge])}`
    : "";
  byId("edge").textContent = `(${from})–(${to}): ${number(EDGES[edge])}${belief}`;
}

byId("play").addEventListener("click", () => (playback === null ? play() : pause()));
byId("back").addEventListener("click", () => goTo(turn()));
byId("forth").addEventListener("click", () => goTo(turn() + 2));
slider.addEventListener("input", draw);
byId("layer").addEventListener("change", draw);
for (const canvas of document.querySelectorAll(".chart")) {
  canvas.addEventListener("click", (event) => goTo(Math.round(shareAcross(event) * QUERIES)));
}
for (const board of document.querySelectorAll(".board"))
  board.addEventListener("pointermove", describeEdge);
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.target.matches("input, select")) goTo(turn() + 1 + step);
});
keepDrawn(draw);
