// The chart of times through the day: of the selection, or else the route, or else every road.

import { Chart, shareAcross } from "../shared/charts.js";
import { byId } from "../shared/elements.js";
import { percent, range, sumOf } from "../shared/numbers.js";
import { THEME } from "../shared/theme.js";
import { LINKS, SEEN_LINKS } from "./links.js";
import { ALL_DAY, chooseHour, HOURS, SLOTS, seconds } from "./moments.js";
import { etaAt, ROUTE } from "./route.js";
import { SELECTION } from "./selection.js";

const DAY_COLOURS = ["first", "third", "text"];
const DAY_WIDTHS = [2, 3, 1]; // Sunday often lies along Saturday
const ACROSS = { low: 0, high: HOURS, label: "hour", ticks: range(9).map((k) => 3 * k) };

// How long the trips' driving on these links would take in each slot, beside its all-day time.
function slowingOf(links) {
  const driving = (moment) =>
    sumOf(links, (link) => (LINKS.trips[link] || 1) * seconds(link, moment));
  const usual = driving(ALL_DAY);
  return {
    values: SLOTS.map((slot) => driving(slot) / usual),
    label: "of the all-day time",
    format: percent,
  };
}

let everyRoad = null;

function subject() {
  const { links, title } = SELECTION;
  if (links.length > 1) return { title, ...slowingOf(links) };
  if (links.length)
    return { title, values: SLOTS.map((slot) => seconds(links[0], slot)), label: "seconds" };
  if (ROUTE)
    return {
      title: "The route",
      values: SLOTS.map((slot) => etaAt(slot)[0] / 60),
      label: "ETA, minutes",
    };
  everyRoad ??= slowingOf(SEEN_LINKS);
  return { title: "All roads", ...everyRoad };
}

// Solid only across the hours that had trips.
function drawDay(chart, day, values) {
  const [first, colour] = [day * HOURS, THEME[DAY_COLOURS[day]]];
  const valueAt = (hour) => values[first + Math.min(Math.max(hour, 0), HOURS - 1)];
  for (const hour of range(HOURS)) {
    const heights = [-1, 0, 1].map((step) => (valueAt(hour) + valueAt(hour + step)) / 2);
    const isGuess = !SLOTS[first + hour].trips;
    chart.line(
      [hour, hour + 0.5, hour + 1],
      heights,
      isGuess ? THEME.faint : colour,
      isGuess,
      isGuess ? undefined : DAY_WIDTHS[day],
    );
  }
}

export function drawDaily(moment) {
  const { title, values, label, format } = subject();
  const up = { low: 0.95 * Math.min(...values), high: 1.05 * Math.max(...values), label, format };
  const chart = new Chart(byId("daily"), ACROSS, up);
  for (const day of [1, 2, 0]) drawDay(chart, day, values);
  if (moment !== ALL_DAY) chart.cursor(moment.hour);
  byId("daily-title").textContent = `${title}, through the day`;
  byId("guess-key").hidden = SLOTS.every(({ trips }) => trips);
}

byId("daily")?.addEventListener("click", (event) =>
  chooseHour(Math.floor(shareAcross(event) * HOURS)),
);
