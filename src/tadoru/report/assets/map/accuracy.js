// Predicted against actual times, and how often the intervals held.

import { Chart } from "../shared/charts.js";
import { byId } from "../shared/elements.js";
import { percent, quantiles } from "../shared/numbers.js";
import { THEME } from "../shared/theme.js";

export function drawAccuracy({ actual, predicted, inside, coverage, interval }) {
  const [low, high] = quantiles([...actual, ...predicted], [0, 1]);
  const axis = (label) => ({ low, high, log: true, label });
  const scatter = new Chart(byId("tested"), axis("predicted, seconds"), axis("actual, seconds"));
  scatter.dots(predicted, actual, (k) => (inside[k] ? THEME.first : THEME.second));
  scatter.line([low, high], [low, high], THEME.text, true);

  const fifths = coverage.map((_, k) => k + 1);
  const across = {
    low: 0.5,
    high: fifths.length + 0.5,
    ticks: fifths,
    label: "fifths, from the shortest routes up",
  };
  const bars = new Chart(byId("coverage"), across, {
    low: 0,
    high: 1,
    label: "covered",
    format: percent,
  });
  for (const [k, share] of coverage.entries()) bars.bar(k + 0.65, k + 1.35, share, THEME.first);
  bars.level(interval);
}
