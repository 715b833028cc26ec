// The theme's colours, and when to draw with them.

import { byId, element } from "./elements.js";

const COLOURS = ["card", "text", "muted", "rule", "faint", "first", "second", "third", "changed"];
const DARK = matchMedia("(prefers-color-scheme: dark)");

export const THEME = {};
export const isDark = () =>
  (document.documentElement.dataset.theme ?? (DARK.matches ? "dark" : "light")) === "dark";

function readTheme() {
  const probe = document.body.appendChild(element("span")); // a canvas cannot read var()
  for (const name of COLOURS) {
    probe.style.color = `var(--${name})`;
    THEME[name] = getComputedStyle(probe).color;
  }
  probe.remove();
}

// Draw whenever the theme or a canvas's size changes. A page in a hidden frame has no size yet.
export function keepDrawn(draw) {
  const redraw = () => {
    if (!document.body.clientWidth) return;
    readTheme();
    draw();
    document.querySelector("main").ariaBusy = false;
  };
  byId("theme").addEventListener("click", () => {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
    redraw();
  });
  DARK.addEventListener("change", redraw);
  // In the next frame, since what is drawn can itself change the layout.
  const sizes = new ResizeObserver(() => requestAnimationFrame(redraw));
  for (const canvas of document.querySelectorAll("canvas")) sizes.observe(canvas);
}
