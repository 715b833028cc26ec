// The charts of the whole game. Their horizontal axis counts queries from 1.

import { Chart, shareAcross } from "../shared/charts.js";
import { DATA } from "../shared/data.js";
import { byId } from "../shared/elements.js";
import { counted, number, percent, range, sumOf } from "../shared/numbers.js";
import { THEME } from "../shared/theme.js";
import { ANSWERED, BELIEFS, COSTLIEST, QUERIES } from "./game.js";

const [RECENT, MARKED] = [50, 10];
const NUMBERS = range(ANSWERED).map((k) => k + 1);
const PARAMETERS = BELIEFS?.parameters ?? [];

function series(values, axis) {
  const means = NUMBERS.map((end) => {
    const recent = values.subarray(Math.max(end - RECENT, 0), end);
    return sumOf(recent, (value) => value) / recent.length;
  });
  return { values, axis, means };
}

const THOUSANDS_LOST = DATA.losses.map((loss) => loss / 1000);
const SERIES = {
  losses: series(THOUSANDS_LOST, {
    low: 0,
    high: 1.05 * Math.max(...THOUSANDS_LOST, 1),
    label: "points lost",
  }),
  ratios: series(DATA.ratios, {
    low: Math.floor(20 * Math.min(...DATA.ratios, 1) - 0.3) / 20,
    high: 1,
    label: "ratio",
  }),
};

function chartOf(id, up) {
  const ticks = QUERIES < 5 ? range(QUERIES + 1) : undefined;
  return new Chart(byId(id), { low: 0, high: QUERIES, ticks, label: "query" }, up);
}

function drawSeries(id, k) {
  const { values, axis, means } = SERIES[id];
  const chart = chartOf(id, axis);
  SERIES[id].chart = chart;
  chart.line([k + 1, k + 1], [axis.low, axis.high], THEME.second, false, 1);
  chart.dots(NUMBERS, values, () => THEME.muted);
  chart.line(NUMBERS, means, THEME.first);
  const disc = (query, radius, colour) => {
    chart.pen.beginPath();
    chart.pen.arc(chart.x(query + 1), chart.y(values[query]), radius, 0, 2 * Math.PI);
    chart.pen.fillStyle = colour;
    chart.pen.fill();
  };
  if (k < ANSWERED) disc(k, 5, THEME.text);
  for (const query of COSTLIEST.slice(0, MARKED)) disc(query, 3, THEME.second);
}

// A belief stands from the query after its totals until the next refit, and so is drawn as a step.
function steps(figureOf) {
  const points = PARAMETERS.flatMap((belief, i) =>
    [belief.totals, PARAMETERS[i + 1]?.totals ?? QUERIES].map((x) => [x + 0.5, figureOf(belief)]),
  );
  return [points.map(([x]) => x), points.map(([, y]) => y)];
}

function drawParameters(k) {
  const [[times, lows], [, medians], [, highs]] = range(3).map((i) => steps((b) => b.spread[i]));
  const spread = chartOf("spread", { low: 0, high: Math.max(2000, DATA.spread), label: "D" });
  spread.band(times, lows, highs, THEME.first);
  spread.line(times, medians, THEME.first);
  spread.level(DATA.spread);
  spread.cursor(k + 1);

  const levels = chartOf("levels", { low: 0, high: 1, label: "chance", format: percent });
  const [, chances] = steps((belief) => belief.twoLevels);
  for (const i of range(times.length - 1)) {
    const pair = chances.slice(i, i + 2);
    if (!pair.includes(null)) levels.line(times.slice(i, i + 2), pair, THEME.first);
  }
  levels.level(DATA.levels - 1);
  levels.cursor(k + 1);

  const now = PARAMETERS.findLast((belief) => belief.totals <= k);
  const [low, median, high] = now.spread.map(number);
  const basis = now.totals ? `From ${counted(now.totals, "total")}` : "The prior";
  byId("spread-now").textContent = `${basis}: D is ${median} (${low} to ${high}).`;
  byId("levels-now").textContent =
    now.twoLevels === null
      ? byId("levels-now").dataset.unknown
      : `${basis}: M = 2 has a chance of ${percent(now.twoLevels)}.`;
}

export function drawHistory(k) {
  for (const id of Object.keys(SERIES)) drawSeries(id, k);
  if (PARAMETERS.length) drawParameters(k);
}

// Several queries share each pixel across, so only the distance to a dot tells which is meant.
function nearestDot({ values, chart }, { offsetX, offsetY }) {
  const distances = NUMBERS.map((x, k) =>
    Math.hypot(chart.x(x) - offsetX, chart.y(values[k]) - offsetY),
  );
  return distances.indexOf(Math.min(...distances));
}

export function watchHistory(goTo) {
  for (const canvas of document.querySelectorAll(".chart")) {
    const dots = SERIES[canvas.id];
    canvas.addEventListener("click", (event) =>
      goTo(dots ? nearestDot(dots, event) : Math.round(shareAcross(event) * QUERIES) - 1),
    );
  }
}
