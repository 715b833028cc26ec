// What happened in the game. Queries count from 0, and edges go along the rows, then the columns.

import { DATA } from "../shared/data.js";
import { range, sumOf } from "../shared/numbers.js";

export const SIZE = DATA.size;
export const LINE = SIZE - 1;
export const EDGES = DATA.edges;
export const BELIEFS = DATA.beliefs;
export const QUERIES = DATA.queries.length;
// One fewer, if the last query failed.
export const ANSWERED = DATA.ratios.length;
// Those that lost points, from the costliest down.
export const COSTLIEST = range(ANSWERED)
  .filter((k) => DATA.losses[k] > 0)
  .sort((a, b) => DATA.losses[b] - DATA.losses[a]);

// [column, row] of the point that lies this share of the way along an edge.
export function onEdge(edge, share) {
  const [line, along] = [Math.floor(edge / LINE), (edge % LINE) + share];
  return line < SIZE ? [along, line] : [line - SIZE, along];
}

export const totalOf = (edges, values = EDGES) => sumOf(edges, (edge) => values[edge]);

export function pathsOf(k) {
  const [chosen, shortest] = [DATA.chosen, DATA.shortest].map(({ edges, offsets }) => [
    ...edges.subarray(offsets[k], offsets[k + 1]),
  ]);
  return { chosen, shortest };
}

export function usesBefore(k) {
  const counts = new Uint16Array(EDGES.length);
  for (const edge of DATA.chosen.edges.subarray(0, DATA.chosen.offsets[k])) counts[edge]++;
  return counts;
}

// How many totals the solver had learnt from when it answered.
export const learntBy = (k) => Math.min(k, BELIEFS.count - 1);
export const believed = (name, k) =>
  BELIEFS[name].subarray(learntBy(k) * EDGES.length, (learntBy(k) + 1) * EDGES.length);
export const errorsAt = (k) => Array.from(believed("means", k), (mean, edge) => mean - EDGES[edge]);
