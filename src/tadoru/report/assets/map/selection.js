// The links that the reader has picked: one, or those of a street, a node or a change.

import { nameOf } from "./links.js";

const listeners = [];

export const SELECTION = { links: [], title: "" };

// The listener is told whether the links should be brought into view.
export const onSelection = (listener) => listeners.push(listener);

function change(links, title, isVisit) {
  Object.assign(SELECTION, { links, title });
  for (const listener of listeners) listener(isVisit);
}

export const select = (link) => change([link], nameOf(link), false);
export const visit = (links, title = nameOf(links[0])) => change(links, title, true);
export const deselect = () => change([], "", false);
