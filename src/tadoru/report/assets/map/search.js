// The search box, which finds streets, links and nodes.

import { byId, element, note } from "../shared/elements.js";
import { counted, sumOf } from "../shared/numbers.js";
import { EVERY_LINK, LINKS, linksAt, streetOf } from "./links.js";
import { visit } from "./selection.js";

const MOST_SUGGESTED = 8;
const [box, list] = [byId("search"), byId("suggestions")];

// So that "sao joao" finds São João.
const folded = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

const STREETS = [...Map.groupBy(EVERY_LINK.filter(streetOf), streetOf)]
  .map(([name, links]) => ({
    name,
    links,
    key: folded(name),
    passes: sumOf(links, (link) => LINKS.trips[link]),
  }))
  .sort((a, b) => b.passes - a.passes);

let idKeys = null;
let suggestions = [];
let highlighted = 0;

export const searchText = () => box.value.trim();

function found() {
  const wanted = folded(searchText());
  idKeys ??= LINKS.ids.map(folded);
  const closeness = (key) =>
    (key === wanted) + key.startsWith(wanted) + ` ${key}`.includes(` ${wanted}`);
  const streets = STREETS.filter(({ key }) => key.includes(wanted));
  const links = EVERY_LINK.filter((link) => idKeys[link].includes(wanted));
  return {
    streets: streets.sort((a, b) => closeness(b.key) - closeness(a.key)),
    exact: links.filter((link) => LINKS.ids[link] === searchText()),
    partial: links.filter((link) => LINKS.ids[link] !== searchText()),
  };
}

// The link with just that id, if there is one, and the others that match.
export function foundLinks() {
  const { streets, exact, partial } = found();
  const others = new Set([...streets.flatMap(({ links }) => links), ...partial]);
  return { exact, others: [...others].filter((link) => !exact.includes(link)) };
}

function suggested() {
  const { streets, exact, partial } = found();
  const ofLink = (link) => ({
    text: LINKS.ids[link],
    title: `Link ${LINKS.ids[link]}`,
    hint: streetOf(link),
    links: [link],
  });
  const ofStreet = ({ name, links }) => ({
    text: name,
    title: name,
    hint: counted(links.length, "link"),
    links,
  });
  const atNode = linksAt(LINKS.nodeIds.indexOf(searchText()));
  const node = {
    text: searchText(),
    title: `Node ${searchText()}`,
    hint: counted(atNode.length, "link"),
    links: atNode,
  };
  return [
    ...exact.map(ofLink),
    ...(atNode.length ? [node] : []),
    ...streets.map(ofStreet),
    ...partial.slice(0, MOST_SUGGESTED).map(ofLink),
  ].slice(0, MOST_SUGGESTED);
}

function setOpen(isOpen) {
  list.hidden = !isOpen;
  box.ariaExpanded = isOpen;
}

function accept({ text, title, links }) {
  box.value = text;
  box.dispatchEvent(new Event("input"));
  setOpen(false);
  if (matchMedia("(pointer: coarse)").matches) box.blur(); // or a phone's keyboard hides the map
  visit(links, links.length > 1 ? title : undefined);
}

function showSuggestions() {
  const items = suggestions.map((suggestion, k) => {
    const item = element("li", element("span", suggestion.title), note(suggestion.hint));
    item.addEventListener("click", () => accept(suggestion));
    return Object.assign(item, {
      id: `suggestion-${k}`,
      role: "option",
      ariaSelected: k === highlighted,
    });
  });
  list.replaceChildren(...(items.length ? items : [element("li", note("Nothing found"))]));
  box.setAttribute("aria-activedescendant", items[highlighted]?.id ?? "");
  setOpen(searchText() !== "");
}

function onKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (event.key === "Escape") setOpen(false);
  else if (event.key === "Enter" && suggestions.length) accept(suggestions[highlighted]);
  else if (step && suggestions.length) {
    event.preventDefault();
    highlighted = (highlighted + step + suggestions.length) % suggestions.length;
    showSuggestions();
  }
}

export function followSearch(onChange) {
  box.addEventListener("input", () => {
    [suggestions, highlighted] = [searchText() ? suggested() : [], 0];
    showSuggestions();
    onChange();
  });
  box.addEventListener("keydown", onKey);
  box.addEventListener("blur", () => setOpen(false));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // or the blur would close it first
}
