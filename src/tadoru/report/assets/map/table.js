// The table of links.

import { button, byId, element } from "../shared/elements.js";
import { number } from "../shared/numbers.js";
import { FACTS } from "./facts.js";
import { LINKS, lengthOf } from "./links.js";
import { MEASURES, shownLinks } from "./measures.js";
import { chosenMoment } from "./moments.js";
import { foundLinks, searchText } from "./search.js";
import { visit } from "./selection.js";

const MOST_ROWS = 100;
const FEWEST_TRIPS = 10; // with fewer, an extreme time is mostly chance
const SHORTEST_M = 30; // a shorter link's speed is mostly its junction's delay

const isWellUsed = (link) => LINKS.trips[link] >= FEWEST_TRIPS;

// Links that fail `leads` come after all the others.
const ORDERS = {
  trips: { sign: -1 },
  uncertainty: { sign: -1 },
  time: { sign: -1, leads: isWellUsed, last: `with under ${FEWEST_TRIPS} trips` },
  speed: {
    sign: 1,
    leads: (link) => isWellUsed(link) && lengthOf(link) >= SHORTEST_M,
    last: `under ${SHORTEST_M} m or with under ${FEWEST_TRIPS} trips`,
  },
};

function sorted(links, name, moment) {
  const { sign, leads = () => true } = ORDERS[name];
  const keyOf = (link) => sign * MEASURES[name].of(link, moment);
  return links
    .map((link) => ({ link, isLate: !leads(link), key: keyOf(link) }))
    .sort(
      (a, b) => a.isLate - b.isLate || Number.isNaN(a.key) - Number.isNaN(b.key) || a.key - b.key,
    )
    .map(({ link }) => link);
}

const cell = (tag, { isText }, content) =>
  Object.assign(element(tag, content), { className: isText ? "text" : "" });

function rowOf(link, moment) {
  const row = element("tr", ...FACTS.map((fact) => cell("td", fact, fact.of(link, moment))));
  row.firstChild.replaceChildren(button(null, FACTS[0].of(link))); // for the keyboard; its click reaches the row
  row.addEventListener("click", () => visit([link]));
  return row;
}

export function listLinks() {
  const [order, moment] = [byId("order").value, chosenMoment()];
  const { exact, others } = searchText() ? foundLinks() : { exact: [], others: shownLinks() };
  const links = exact.concat(sorted(others, order, moment));
  const rows = links.slice(0, MOST_ROWS).map((link) => rowOf(link, moment));
  byId("links").tHead.replaceChildren(
    element("tr", ...FACTS.map((fact) => cell("th", fact, fact.name))),
  );
  byId("links").tBodies[0].replaceChildren(...rows);
  const matching = searchText() && ` that match “${searchText()}”`;
  const last = ORDERS[order].last ? ` Links ${ORDERS[order].last} come last.` : "";
  byId("listed").textContent =
    `${rows.length} of ${number(links.length)}${matching}, at ${moment.name}.${last}`;
}
