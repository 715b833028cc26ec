// What the links can be coloured and sorted by.

import { DATA } from "../shared/data.js";
import { byId } from "../shared/elements.js";
import { percent, quantiles, roughly, sumOf } from "../shared/numbers.js";
import { EVERY_LINK, LINKS, lengthOf, SEEN_LINKS } from "./links.js";
import { FIGURE, MOMENTS, seconds } from "./moments.js";

const KMH = 3.6; // in a metre a second
const SAMPLED_LINKS = 2000;

export const speedOver = (metres, time) => (metres > 0 ? (KMH * metres) / time : Number.NaN);

function uncertainty(link, moment) {
  return (
    (seconds(link, moment, FIGURE.high) - seconds(link, moment, FIGURE.low)) /
    2 /
    seconds(link, moment)
  );
}

// A scale spans the `shares` of the used roads' length. Speed's reaches the few fastest.
export const MEASURES = {
  speed: {
    unit: "km/h",
    shares: [0.02, 0.995],
    of: (link, moment) => speedOver(lengthOf(link), seconds(link, moment)),
  },
  time: { unit: "seconds", shares: [0.01, 0.99], of: seconds },
  uncertainty: {
    unit: `half the ${percent(DATA.interval)} interval, as a share of the time`,
    shares: [0.01, 0.99],
    format: percent,
    of: uncertainty,
  },
  trips: { unit: "trips", shares: [0, 0.999], of: (link) => LINKS.trips[link] },
};

export const chosenMeasure = () => MEASURES[byId("measure").value];
export const shownLinks = () => (byId("unseen").checked ? EVERY_LINK : SEEN_LINKS);

// The links at even steps along all the used roads, so that each counts as much as it shows.
function sampleByLength() {
  const weightOf = (link) => lengthOf(link) || 1;
  const step = sumOf(SEEN_LINKS, weightOf) / SAMPLED_LINKS;
  const sample = [];
  let along = step / 2;
  for (const link of SEEN_LINKS) {
    for (along += weightOf(link); along >= step; along -= step) sample.push(link);
  }
  return sample;
}

const SAMPLE = sampleByLength();

// Taken over every hour that had trips, so that one colour means the same at each.
export function scaleOf(measure) {
  const valuesAt = (moment) => SAMPLE.map((link) => measure.of(link, moment));
  measure.ends ??= quantiles(
    MOMENTS.filter(({ trips }) => trips).flatMap(valuesAt),
    measure.shares,
  );
  const [low, high] = measure.ends.map((end) => roughly(end || 1));
  return { low, high: high > low ? high : 2 * low, log: true, format: measure.format };
}
