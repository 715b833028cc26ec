// The theme's colours, and scales that colour-blind readers can follow.

const THEME = {};
const DARK = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (document.documentElement.dataset.theme ?? (DARK.matches ? "dark" : "light")) === "dark";

// Draw now, and whenever the theme or the window's size changes.
function keepDrawn(draw) {
  const redraw = () => {
    const probe = document.body.appendChild(element("span")); // a canvas cannot read var()
    for (const name of ["card", "text", "muted", "rule", "faint", "first", "second"]) {
      probe.style.color = `var(--${name})`;
      THEME[name] = getComputedStyle(probe).color;
    }
    probe.remove();
    draw();
  };
  byId("theme").addEventListener("click", () => {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
    redraw();
  });
  DARK.addEventListener("change", redraw);
  addEventListener("resize", oncePerFrame(redraw));
  redraw();
}

// Viridis (van der Walt and Smith), less whichever end would sink into the background.
const VIRIDIS = ["#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743", "#fde725"];
const PALETTES = {
  ordered: () => (isDark() ? ["#5b4aa8", ...VIRIDIS.slice(2)] : [...VIRIDIS.slice(0, -1), "#e3cf12"]),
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

function colourScale({ low, high, log = false, palette = "ordered", format = number }) {
  const [forth, back] = log ? [Math.log, Math.exp] : [(x) => x, (x) => x];
  const start = forth(low);
  const span = forth(high) - start || 1;
  const colours = range(SHADES).map((k) => blend(PALETTES[palette](), k / (SHADES - 1)));
  const shade = (value) => Math.round(clamp((forth(value) - start) / span, 0, 1) * (SHADES - 1));
  return {
    colours,
    shade,
    colour: (value) => colours[shade(value)],
    showIn(legend) {
      const bar = element("div");
      bar.style.background = `linear-gradient(to right, ${colours})`;
      const ticks = [0, 0.5, 1].map((share) => element("span", format(back(start + share * span))));
      legend.replaceChildren(bar, element("div", ...ticks));
    },
  };
}
