// A link's figures as text, for the details and the table.

import { DATA } from "../shared/data.js";
import { number, percent } from "../shared/numbers.js";
import { classOf, HAS_STREETS, headOf, LINKS, lengthOf, nameOf, tailOf } from "./links.js";
import { MEASURES } from "./measures.js";
import { FIGURE, seconds } from "./moments.js";

const arrowOf = (link) => (LINKS.directed[link] ? "→" : "↔");

export const timed = (value, moment) =>
  `${moment.isExact || Number.isNaN(value) ? "" : "≈ "}${number(value)}`;

function intervalOf(link, moment) {
  return `${timed(seconds(link, moment, FIGURE.low), moment)} to ${number(seconds(link, moment, FIGURE.high))}`;
}

const ID = { name: "Link", isText: true, of: (link) => LINKS.ids[link] };

// Only those that this network has. The first names the link.
export const FACTS = [
  HAS_STREETS ? { name: "Street", isText: true, of: nameOf } : ID,
  { name: "Time, s", of: (link, moment) => timed(seconds(link, moment), moment) },
  { name: `${percent(DATA.interval)} interval`, of: intervalOf },
  LINKS.lengths && {
    name: "Speed, km/h",
    of: (link, moment) => timed(MEASURES.speed.of(link, moment), moment),
  },
  LINKS.lengths && { name: "Length, m", of: (link) => number(lengthOf(link)) },
  { name: "Trips", of: (link) => number(LINKS.trips[link]) },
  LINKS.classes.texts.some(Boolean) && { name: "Class", isText: true, of: classOf },
  HAS_STREETS && ID,
  LINKS.nodeIds.length && {
    name: "Nodes",
    isText: true,
    of: (link) => `${LINKS.nodeIds[tailOf(link)]} ${arrowOf(link)} ${LINKS.nodeIds[headOf(link)]}`,
  },
  { name: "Same trips as", isText: true, of: (link) => LINKS.ids[LINKS.twins[link]] ?? "" },
].filter(Boolean);
