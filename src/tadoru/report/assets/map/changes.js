// The links whose time has changed. Of a group that cannot be told apart, at least one has,
// and the change is shared among them.

import { DATA } from "../shared/data.js";
import { button, byId, element, note } from "../shared/elements.js";
import { number, sumOf } from "../shared/numbers.js";
import { nameOf, streetOf } from "./links.js";
import { visit } from "./selection.js";

const CHANGES = new Map(
  DATA.changes.flatMap((group) => group.map((change) => [change.link, { ...change, group }])),
);

export const CHANGED_LINKS = [...CHANGES.keys()];
export const changeOf = (link) => CHANGES.get(link);

export const stepOf = ({ before, after, since }) =>
  `${number(before)} → ${number(after)} s since ${since}`;
export const chanceOf = ({ probability }) =>
  probability > 0.99 ? "over 99%" : `${Math.round(100 * probability)}%`;

function itemOf(group) {
  const links = group.map(({ link }) => link);
  const streets = [...new Set(links.map(streetOf))].filter(Boolean).join(", ");
  const title =
    group.length === 1
      ? nameOf(links[0])
      : `At least one of ${group.length} links${streets && `: ${streets}`}`;
  const [first] = group;
  const [before, after] = ["before", "after"].map((key) => sumOf(group, (change) => change[key]));
  const step = stepOf({ ...first, before, after });
  const summary = note(
    `${group.length === 1 ? step : `Together ${step}`} · ${chanceOf(first)} likely`,
  );
  return element(
    "li",
    button(() => visit(links, title), element("span", title), summary),
  );
}

export const listChanges = () => byId("changes")?.replaceChildren(...DATA.changes.map(itemOf));
