// Each link's colour, and the key to them.

import { byId } from "../shared/elements.js";
import { THEME } from "../shared/theme.js";
import { EVERY_LINK, LINKS } from "./links.js";

const [UNSEEN, UNMEASURED, FIRST_SHADE] = [0, 1, 2];

// `values` are those of `links`. A link with no length has no speed.
export function colourLinks(links, values, scale, moment) {
  const shades = new Uint8Array(EVERY_LINK.length).fill(UNSEEN);
  links.forEach((link, k) => {
    if (values[k] > 0) shades[link] = FIRST_SHADE + scale.shade(values[k]);
    else if (LINKS.trips[link]) shades[link] = UNMEASURED;
  });
  return { colours: [THEME.faint, THEME.muted, ...scale.colours], shades, isGuess: !moment.trips };
}

export function showKey({ shades }, values, scale, unit) {
  scale.showIn(
    byId("legend"),
    values.filter((value) => value > 0),
  );
  byId("unit").textContent = unit;
  byId("unseen-key").hidden = !shades.includes(UNSEEN);
  byId("unmeasured-key").hidden = !shades.includes(UNMEASURED);
}
