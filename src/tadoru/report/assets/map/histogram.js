// How the links are spread over a measure.

import { Chart } from "../shared/charts.js";
import { byId } from "../shared/elements.js";
import { clamp, quantiles } from "../shared/numbers.js";

const BINS = 30;

export function drawHistogram(values, scale, { unit, format }) {
  const known = values.filter((value) => value > 0);
  const [low = 1, most = 1] = quantiles(known, [0.002, 1]);
  const high = Math.max(most, 2 * low);
  const edge = (k) => low * (high / low) ** (k / BINS);
  const counts = new Uint32Array(BINS);
  for (const value of known) {
    counts[clamp(Math.floor((BINS * Math.log(value / low)) / Math.log(high / low)), 0, BINS - 1)]++;
  }
  const up = { low: 0, high: Math.max(...counts), label: "links" };
  const chart = new Chart(byId("histogram"), { low, high, log: true, label: unit, format }, up);
  for (const [k, count] of counts.entries())
    chart.bar(edge(k), edge(k + 1), count, scale.colour(edge(k + 0.5)));
}
