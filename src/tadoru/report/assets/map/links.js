// What is known of the links, besides their times. A link is its row's number.

import { DATA } from "../shared/data.js";
import { range } from "../shared/numbers.js";

export const LINKS = DATA.links;
export const EVERY_LINK = range(LINKS.ids.length);
export const SEEN_LINKS = EVERY_LINK.filter((link) => LINKS.trips[link]);
export const HAS_STREETS = LINKS.streets.texts.some(Boolean);

const labelIn = ({ codes, texts }, link) => texts[codes[link]] ?? "";

export const streetOf = (link) => labelIn(LINKS.streets, link);
export const classOf = (link) => labelIn(LINKS.classes, link);
export const nameOf = (link) => streetOf(link) || `Link ${LINKS.ids[link]}`;
export const lengthOf = (link) => LINKS.lengths?.[link] ?? Number.NaN;
export const tailOf = (link) => LINKS.ends[link];
export const headOf = (link) => LINKS.ends[EVERY_LINK.length + link];
export const busiestFirst = (links) => links.toSorted((a, b) => LINKS.trips[b] - LINKS.trips[a]);

export const linksAt = (node) =>
  EVERY_LINK.filter((link) => tailOf(link) === node || headOf(link) === node);

// The others between the same two nodes, in either direction.
export function linksBeside(link) {
  if (!LINKS.nodeIds.length) return [];
  const sumOfEnds = (one) => tailOf(one) + headOf(one);
  return linksAt(tailOf(link)).filter(
    (other) => other !== link && sumOfEnds(other) === sumOfEnds(link),
  );
}
