// The panel that describes the selection.

import { button, byId, element } from "../shared/elements.js";
import { number, sumOf } from "../shared/numbers.js";
import { chanceOf, changeOf, stepOf } from "./changes.js";
import { FACTS, timed } from "./facts.js";
import { GEOMETRY } from "./lines.js";
import { busiestFirst, LINKS, lengthOf, linksBeside, tailOf } from "./links.js";
import { speedOver } from "./measures.js";
import { seconds } from "./moments.js";
import { SELECTION, visit } from "./selection.js";

const MOST_NAMED = 6;

function buttonsFor(links) {
  const buttons = links
    .slice(0, MOST_NAMED)
    .map((link) => button(() => visit([link]), LINKS.ids[link]));
  const more = links.length > MOST_NAMED ? `and ${number(links.length - MOST_NAMED)} more` : "";
  return links.length > 0 && element("div", ...buttons, more);
}

function factsOfChange(link) {
  const change = changeOf(link);
  if (!change) return [];
  const others = change.group.map((one) => one.link).filter((other) => other !== link);
  const [share, whole] = others.length ? [", as its share", ", for the group"] : ["", ""];
  return [
    ["Changed", stepOf(change) + share],
    ["Probability", chanceOf(change) + whole],
    ["Same group", buttonsFor(others)],
  ];
}

function factsOfOne(link, moment) {
  const beside = linksBeside(link);
  const isParallel = (other) =>
    tailOf(other) === tailOf(link) || !LINKS.directed[other] || !LINKS.directed[link];
  return [
    ...FACTS.filter(({ name }) => name !== "Street").map(({ name, of }) => [
      name,
      of(link, moment),
    ]),
    ...factsOfChange(link),
    ["Parallel", buttonsFor(beside.filter(isParallel))],
    ["Other way", buttonsFor(beside.filter((other) => !isParallel(other)))],
    ["Shape", GEOMETRY?.isSketched[link] && "not known; drawn as a curve"],
  ];
}

function factsOfMany(links, moment) {
  const changed = links.filter(changeOf);
  const withStep = (link) =>
    button(() => visit([link]), `${LINKS.ids[link]}: ${stepOf(changeOf(link))}`);
  const measured = links.filter((link) => LINKS.trips[link] && lengthOf(link) > 0);
  const speed = speedOver(
    sumOf(measured, lengthOf),
    sumOf(measured, (link) => seconds(link, moment)),
  );
  return [
    [
      "Links",
      `${number(links.length)}, of which trips used ${number(links.filter((link) => LINKS.trips[link]).length)}`,
    ],
    ["Speed, km/h", measured.length && timed(speed, moment)],
    ["Busiest first", buttonsFor(busiestFirst(links))],
    ["Changed", changed.length && element("div", ...changed.slice(0, MOST_NAMED).map(withStep))],
  ];
}

export function showDetails(moment) {
  const { links, title } = SELECTION;
  const hadFocus = byId("facts").contains(document.activeElement);
  byId("details").hidden = !links.length;
  if (!links.length) return;
  const facts = links.length === 1 ? factsOfOne(links[0], moment) : factsOfMany(links, moment);
  const rows = facts
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element("dt", name), element("dd", value)]);
  byId("details-title").textContent = title;
  byId("facts").replaceChildren(...rows);
  if (hadFocus) byId("close").focus({ preventScroll: true }); // its button has just gone
}
