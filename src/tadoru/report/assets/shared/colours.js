// Colour scales that colour-blind readers can follow.

import { element } from "./elements.js";
import { clamp, number, range, roughly } from "./numbers.js";
import { isDark } from "./theme.js";

// Viridis (van der Walt and Smith), less whichever end would sink into the background.
const VIRIDIS = ["#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743", "#fde725"];
const PALETTES = {
  ordered: () =>
    isDark() ? ["#5b4aa8", ...VIRIDIS.slice(2)] : [...VIRIDIS.slice(0, -1), "#e3cf12"],
  signed: () => (isDark() ? ["#56b4e9", "#39414c", "#ff9440"] : ["#005a8f", "#e6e8eb", "#c24e00"]),
};
const SHADES = 33;

function blend(stops, share) {
  const place = share * (stops.length - 1);
  const first = Math.min(Math.floor(place), stops.length - 2);
  const channels = [1, 3, 5].map((at) => {
    const [from, to] = [first, first + 1].map((k) => parseInt(stops[k].slice(at, at + 2), 16));
    return Math.round(from + (to - from) * (place - first));
  });
  return `rgb(${channels})`;
}

export function colourScale({ low, high, log = false, palette = "ordered", format = number }) {
  const [forth, back] = log ? [Math.log, Math.exp] : [(x) => x, (x) => x];
  const start = forth(low);
  const span = forth(high) - start || 1;
  const colours = range(SHADES).map((k) => blend(PALETTES[palette](), k / (SHADES - 1)));
  const shade = (value) => Math.round(clamp((forth(value) - start) / span, 0, 1) * (SHADES - 1));
  return {
    colours,
    shade,
    colour: (value) => colours[shade(value)],
    // An end that some of the `values` lie beyond is marked.
    showIn(legend, values) {
      const bar = element("div");
      bar.style.background = `linear-gradient(to right, ${colours})`;
      const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) =>
        format(roughly(back(start + share * span))),
      );
      if (values.some((value) => value < low)) ticks[0] = `≤ ${ticks[0]}`;
      if (values.some((value) => value > high)) ticks.push(`≥ ${ticks.pop()}`);
      legend.replaceChildren(bar, element("div", ...ticks.map((tick) => element("span", tick))));
    },
  };
}
