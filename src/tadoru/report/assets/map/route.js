// The route: its ETA at the chosen moment, and its streets.

import { DATA } from "../shared/data.js";
import { button, byId, element, note } from "../shared/elements.js";
import { counted, distance, duration, percent, sumOf } from "../shared/numbers.js";
import { classOf, HAS_STREETS, LINKS, lengthOf, streetOf } from "./links.js";
import { FIRST_MOMENT, MOMENTS } from "./moments.js";
import { visit } from "./selection.js";

export const ROUTE = DATA.route;
export const etaAt = (moment) => ROUTE.etas[MOMENTS.indexOf(moment)];

function roadOf(link) {
  const kind = classOf(link).replaceAll("_", " ");
  return streetOf(link) || (HAS_STREETS || !kind ? `unnamed ${kind || "road"}` : kind);
}

function sizeOf(links) {
  const metres = sumOf(links, lengthOf);
  return Number.isNaN(metres) ? counted(links.length, "link") : distance(metres);
}

// Runs of links along one road.
function legsOf(links) {
  const legs = [];
  for (const link of links) {
    if (legs.at(-1)?.road !== roadOf(link)) legs.push({ road: roadOf(link), links: [] });
    legs.at(-1).links.push(link);
  }
  return legs;
}

export function listRoute() {
  const { links, nodes } = ROUTE;
  const endAt = (k) => streetOf(links.at(k)) || `node ${LINKS.nodeIds[nodes.at(k)]}`;
  byId("origin").textContent = endAt(0);
  byId("destination").textContent = endAt(-1);
  byId("route-size").textContent = sizeOf(links);
  const items = legsOf(links).map((leg) =>
    element(
      "li",
      button(() => visit(leg.links, leg.road), element("span", leg.road), note(sizeOf(leg.links))),
    ),
  );
  byId("legs").replaceChildren(...items);
  byId("route-links").textContent = links.map((link) => LINKS.ids[link]).join(", ");
  const unseen = links.filter((link) => !LINKS.trips[link]).length;
  byId("route-unseen").textContent = unseen
    ? `No trip used ${unseen} of its ${counted(links.length, "link")}.`
    : "";
}

export function showEta(moment) {
  const [estimate, low, high] = etaAt(moment).map(duration);
  byId("eta").textContent = estimate;
  byId("departure").textContent = `leaving at ${moment.name}`;
  byId("eta-interval").textContent = `${percent(ROUTE.interval)} interval ${low} to ${high}`;
  byId("route-choice").textContent =
    moment === FIRST_MOMENT ? "" : `This is still the way chosen for ${FIRST_MOMENT.name}.`;
}
