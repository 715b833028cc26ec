// The moments that the page can show, and the controls that choose one.

import { DATA } from "../shared/data.js";
import { byId, element } from "../shared/elements.js";
import { counted } from "../shared/numbers.js";
import { EVERY_LINK } from "./links.js";

export const HOURS = 24;
export const DAYS = ["weekday", "saturday", "sunday"];
export const MOMENTS = DATA.timetable.moments;
export const ALL_DAY = MOMENTS[0];
export const SLOTS = MOMENTS.slice(1, 1 + DAYS.length * HOURS);
export const FIRST_MOMENT = MOMENTS[DATA.timetable.first];
export const FIGURE = { estimate: 0, low: 1, high: 2 };

const ASKED = MOMENTS[1 + SLOTS.length]; // if it is none of the others
const [day, hour] = [byId("day"), byId("hour")];

export function seconds(link, moment, figure = FIGURE.estimate) {
  const logs = DATA.timetable.tables[moment.table];
  let sum = 0;
  for (const [row, weight] of moment.rows) {
    sum += weight * Math.exp(logs[(3 * row + figure) * EVERY_LINK.length + link]);
  }
  return sum;
}

export function chosenMoment() {
  if (!day || day.value === "any") return ALL_DAY;
  return day.value === "asked"
    ? ASKED
    : SLOTS[DAYS.indexOf(day.value) * HOURS + hour.valueAsNumber];
}

const dayOf = (moment) => DAYS[Math.floor(moment.slot / HOURS)];

export function chooseHour(value) {
  hour.value = value;
  hour.dispatchEvent(new Event("input"));
  hour.dispatchEvent(new Event("change"));
}

function evidenceFor({ trips, isExact }) {
  const evidence = trips
    ? `${counted(trips, "trip")} in this hour`
    : "No trips in this hour: times are guesses";
  return isExact ? evidence : `${evidence} · ≈ is from other hours`;
}

export function describeMoment() {
  if (!day) return;
  const moment = chosenMoment();
  const isAllDay = moment === ALL_DAY;
  byId("clock").textContent = isAllDay ? "all day" : moment.name.split(" ")[0];
  byId("evidence").textContent = isAllDay
    ? "Averaged over the trips' start times"
    : evidenceFor(moment);
  byId("evidence").classList.toggle("caution", !moment.trips);
  hour.classList.toggle("idle", isAllDay);
  hour.ariaValueText = moment.name;
}

// `onMove` is called while the slider moves, and `onRest` when a choice has been made.
export function followMoment(onMove, onRest) {
  if (!day) return;
  const show = (moment) => {
    day.value = moment === ASKED ? "asked" : dayOf(moment);
    hour.value = moment.slot % HOURS;
  };
  if (ASKED) day.append(Object.assign(element("option", ASKED.name), { value: "asked" }));
  if (FIRST_MOMENT !== ALL_DAY) show(FIRST_MOMENT);
  day.addEventListener("change", () => {
    if (day.value === "asked") show(ASKED);
    onMove();
    onRest();
  });
  hour.addEventListener("input", () => {
    if (!DAYS.includes(day.value)) day.value = day.value === "asked" ? dayOf(ASKED) : DAYS[0];
    onMove();
  });
  hour.addEventListener("change", onRest);
}
