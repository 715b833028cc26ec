// Which link a point on the map means.

import { clamp } from "../shared/numbers.js";
import { apart, inSight, lineOf } from "./lines.js";
import { EVERY_LINK, LINKS } from "./links.js";

const UNSEEN_HANDICAP_PX = 1;
const MOST_CHOICES = 6;

function distanceTo(line, point) {
  let least = Infinity;
  for (let k = 1; k < line.length; k++) {
    const [from, to] = [line[k - 1], line[k]];
    const [east, south] = [to.x - from.x, to.y - from.y];
    const projection = (point.x - from.x) * east + (point.y - from.y) * south;
    const along = clamp(projection / (east ** 2 + south ** 2 || 1), 0, 1);
    least = Math.min(least, apart({ x: from.x + along * east, y: from.y + along * south }, point));
  }
  return least;
}

// The few links within `radius` pixels of a point, nearest first.
export function linksNear(point, radius, view) {
  return inSight(EVERY_LINK, view)
    .map((link) => ({
      link,
      gap: distanceTo(lineOf(link, view), point) + (LINKS.trips[link] ? 0 : UNSEEN_HANDICAP_PX),
    }))
    .filter(({ gap }) => gap <= radius)
    .sort((a, b) => a.gap - b.gap)
    .slice(0, MOST_CHOICES)
    .map(({ link }) => link);
}
