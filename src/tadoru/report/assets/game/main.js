// The playback of one game.

import { DATA } from "../shared/data.js";
import { byId } from "../shared/elements.js";
import { number } from "../shared/numbers.js";
import { keepDrawn } from "../shared/theme.js";
import { drawBoards, pickStretch, watchBoards } from "./boards.js";
import { explainCost, listCostliest, rankedFrom } from "./costs.js";
import { ANSWERED, pathsOf, QUERIES, totalOf } from "./game.js";
import { drawHistory, watchHistory } from "./history.js";

const slider = byId("query");
const turn = () => slider.valueAsNumber - 1;

function describe(k) {
  const [si, sj, ti, tj] = DATA.queries[k];
  const { chosen, shortest } = pathsOf(k);
  const best = `shortest ${number(totalOf(shortest))}`;
  const outcome =
    k < ANSWERED
      ? `chosen ${number(totalOf(chosen))}, reported as ${number(DATA.totals[k])} · ${best} · ` +
        `ratio ${DATA.ratios[k].toFixed(4)}`
      : `failed · ${best}`;
  byId("status").textContent = `Query ${k + 1}: (${si}, ${sj}) to (${ti}, ${tj}) · ${outcome}`;
}

function showStretch(edges) {
  pickStretch(edges, turn());
  drawBoards(turn());
  byId("truth").closest("section").scrollIntoView({ block: "nearest" });
}

function draw() {
  drawBoards(turn());
  drawHistory(turn());
  explainCost(turn(), showStretch);
  describe(turn());
}

function show(k) {
  slider.value = k + 1;
  draw();
}

let playback = null;

function pause() {
  cancelAnimationFrame(playback);
  playback = null;
  byId("play").textContent = "Play";
}

function goTo(k) {
  pause();
  show(k);
}

function play() {
  if (turn() === QUERIES - 1) show(0);
  let [before, owed] = [performance.now(), 0];
  const advance = () => {
    const now = performance.now();
    owed += (Math.min(now - before, 250) / 1000) * byId("pace").value;
    if (owed >= 1) show(turn() + Math.floor(owed));
    [before, owed] = [now, owed % 1];
    if (turn() === QUERIES - 1) pause();
    else playback = requestAnimationFrame(advance);
  };
  byId("play").textContent = "Pause";
  advance();
}

// Each button's id, its key, and the query that it leads to.
const MOVES = [
  ["back", "arrowleft", () => turn() - 1],
  ["forth", "arrowright", () => turn() + 1],
  ["costlier", "p", () => rankedFrom(turn(), -1)],
  ["cheaper", "n", () => rankedFrom(turn(), 1)],
];
for (const [id, , target] of MOVES) byId(id).addEventListener("click", () => goTo(target()));
addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
  const move = MOVES.find(([, key]) => key === event.key.toLowerCase());
  const isTaken = event.key.startsWith("Arrow") && event.target.matches("input, select");
  if (move && !isTaken) goTo(move[2]());
});
byId("play").addEventListener("click", () => (playback === null ? play() : pause()));
slider.addEventListener("input", draw);
byId("layer").addEventListener("change", draw);
listCostliest(goTo);
watchBoards(turn);
watchHistory(goTo);
keepDrawn(draw);
