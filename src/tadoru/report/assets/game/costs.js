// Which queries cost most points, and why.

import { DATA } from "../shared/data.js";
import { button, byId, element } from "../shared/elements.js";
import { number, percent, sumOf } from "../shared/numbers.js";
import {
  ANSWERED,
  BELIEFS,
  believed,
  COSTLIEST,
  LINE,
  pathsOf,
  SIZE,
  totalOf,
  usesBefore,
} from "./game.js";

const LISTED = 20;
const ALL_LOST = sumOf(DATA.losses, (loss) => loss);

// A click anywhere on the row counts. Its button is for the keyboard, and the click bubbles up.
function clickableRow(onClick, label, ...cells) {
  const row = element("tr", ...[button(null, label), ...cells].map((cell) => element("td", cell)));
  row.addEventListener("click", onClick);
  return row;
}

// How much longer the chosen path was believed to be than the shortest.
function believedExcess(k) {
  const { chosen, shortest } = pathsOf(k);
  return totalOf(chosen, believed("means", k)) - totalOf(shortest, believed("means", k));
}

// Once its guard has stopped it, a solver takes the path that it believes shortest.
const isExploring = (k) => k < (BELIEFS.stopped ?? ANSWERED) && believedExcess(k) > 0;

export function listCostliest(goTo) {
  const rows = COSTLIEST.slice(0, LISTED).map((k) => {
    const cause = BELIEFS?.own ? [isExploring(k) ? "explored" : "misjudged"] : [];
    const figures = [number(DATA.losses[k]), DATA.ratios[k].toFixed(4)];
    return clickableRow(() => goTo(k), String(k + 1), ...figures, ...cause);
  });
  byId("costliest").replaceChildren(...rows);
}

// The query that is `step` places further down the ranking. From one off the list, it is the top.
export function rankedFrom(k, step) {
  const rank = COSTLIEST.indexOf(k);
  return (rank < 0 ? COSTLIEST[0] : COSTLIEST[rank + step]) ?? k;
}

function markInList(k) {
  const [rows, box] = [byId("costliest").rows, byId("costliest").closest(".scroll")];
  const current = rows[COSTLIEST.indexOf(k)];
  if (current && current.ariaCurrent !== "true") {
    const top = current.offsetTop - rows[0].offsetTop;
    const hidden = top < box.scrollTop || top > box.scrollTop + box.clientHeight / 2;
    if (hidden) box.scrollTop = top - current.offsetHeight;
  }
  for (const row of rows) row.ariaCurrent = row === current;
}

function reasonFor(k) {
  if (k >= ANSWERED) {
    const drawn = pathsOf(k).chosen.length ? " Its answer is drawn as far as it was legal." : "";
    return `The game failed at this query, which cost the whole score.${drawn}`;
  }
  const { chosen, shortest } = pathsOf(k);
  const [loss, excess] = [DATA.losses[k], totalOf(chosen) - totalOf(shortest)];
  if (!loss) return "The chosen path is a shortest one.";
  const cost =
    `The chosen path is ${number(excess)} longer than the shortest, which ` +
    `${DATA.failed ? "would have " : ""}cost ${number(loss)} points: ${percent(loss / ALL_LOST)} of all that was lost.`;
  if (!BELIEFS) return cost;
  const gap = believedExcess(k);
  const view = `it ${number(Math.abs(gap))} ${gap > 0 ? "longer" : "shorter"} than the other`;
  if (!BELIEFS.own) return `${cost} Looking on, ${BELIEFS.strategy} would believe ${view}.`;
  const cause = isExploring(k) ? "and took it to explore" : "having misjudged the edges below";
  return `${cost} The solver believed ${view}, ${cause}.`;
}

// The runs along a line that one path has and the other lacks.
function stretchesOf(path, other) {
  const runs = [];
  for (const edge of path.filter((edge) => !other.includes(edge)).sort((a, b) => a - b)) {
    if (edge % LINE && runs.at(-1)?.at(-1) === edge - 1) runs.at(-1).push(edge);
    else runs.push([edge]);
  }
  return runs;
}

function stretchName(edges) {
  const [line, first] = [Math.floor(edges[0] / LINE), edges[0] % LINE];
  return `${line < SIZE ? "row" : "column"} ${line % SIZE}, ${first}–${first + edges.length}`;
}

// First come the errors that did most to favour the chosen path; with no beliefs, the longest.
function stretchRows(k, pick) {
  const { chosen, shortest } = pathsOf(k);
  const [uses, means] = [usesBefore(k), BELIEFS && believed("means", k)];
  const stretches = [
    ...stretchesOf(chosen, shortest).map((edges) => ({ edges, path: "chosen", sign: 1 })),
    ...stretchesOf(shortest, chosen).map((edges) => ({ edges, path: "shortest", sign: -1 })),
  ];
  const blame = ({ edges, sign }) =>
    means ? sign * (totalOf(edges) - totalOf(edges, means)) : totalOf(edges);
  return stretches
    .sort((a, b) => blame(b) - blame(a))
    .map(({ edges, path }) => {
      const name = element("span", stretchName(edges));
      Object.assign(name, { className: `path ${path}`, title: `On the ${path} path` });
      const lengths = [totalOf(edges), ...(means ? [totalOf(edges, means)] : [])].map(number);
      const used = (totalOf(edges, uses) / edges.length).toFixed(1);
      return clickableRow(() => pick(edges), name, ...lengths, used);
    });
}

let explained = null;

// `pick` takes the edges of a stretch that is clicked.
export function explainCost(k, pick) {
  if (k === explained) return; // or a row would lose the focus
  explained = k;
  markInList(k);
  const rank = COSTLIEST.indexOf(k) + 1;
  byId("why").textContent = `Query ${k + 1}${rank ? `, number ${rank} by cost` : ""}`;
  byId("reason").textContent = reasonFor(k);
  byId("stretches").replaceChildren(...(DATA.losses[k] ? stretchRows(k, pick) : []));
  byId("stretches").closest("table").hidden = !DATA.losses[k];
}
