// Small charts on a canvas.

import { clamp, number, range } from "./numbers.js";
import { THEME } from "./theme.js";

// A cleared canvas, to be drawn on in CSS pixels.
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [wide, high] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== wide || canvas.height !== high)
    Object.assign(canvas, { width: wide, height: high });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return { pen, width, height };
}

export function roundTicks(low, high, log) {
  if (log && high / low > 8) {
    const first = Math.floor(Math.log10(low));
    const decades = range(Math.ceil(Math.log10(high)) - first + 1).map((k) => 10 ** (first + k));
    const ticks = decades.flatMap((ten) => (high / low > 300 ? [ten] : [ten, 2 * ten, 5 * ten]));
    return ticks.filter((tick) => low <= tick && tick <= high);
  }
  const ten = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = ten * [1, 2, 5, 10].find((multiple) => (high - low) / (multiple * ten) <= 6);
  const first = Math.ceil(low / step - 1e-9);
  return range(Math.floor(high / step + 1e-9) - first + 1).map((k) => (first + k) * step + 0);
}

const MARGIN = { left: 54, right: 16, top: 8, bottom: 34 };

// Each axis is { low, high, label }, and may have log, ticks and format.
export class Chart {
  constructor(canvas, across, up) {
    const { pen, width, height } = surface(canvas);
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const axis = ({ low, high, log, ticks, format = number }, from, to) => {
      if (!(high > low)) high = low + (Math.abs(low) || 1);
      const forth = log ? Math.log : (x) => x;
      const place = (value) =>
        from + ((to - from) * (forth(value) - forth(low))) / (forth(high) - forth(low));
      return [
        place,
        (ticks ?? roundTicks(low, high, log)).map((tick) => [place(tick), format(tick)]),
      ];
    };
    const [x, xTicks] = axis(across, MARGIN.left, right);
    const [y, yTicks] = axis(up, bottom, MARGIN.top);
    Object.assign(this, { pen, x, y, across, up, right, bottom });

    Object.assign(pen, { textBaseline: "middle", textAlign: "right" });
    for (const [at, text] of yTicks) {
      pen.fillStyle = THEME.rule;
      pen.fillRect(MARGIN.left, Math.round(at), right - MARGIN.left, 1);
      pen.fillStyle = THEME.muted;
      pen.fillText(text, MARGIN.left - 5, at);
    }
    Object.assign(pen, { textAlign: "center", fillStyle: THEME.muted });
    for (const [at, text] of xTicks) pen.fillText(text, at, bottom + 11);
    pen.fillText(across.label, (MARGIN.left + right) / 2, height - 7);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(up.label, -(MARGIN.top + bottom) / 2, 7);
    pen.restore();
    pen.rect(MARGIN.left - 3, MARGIN.top - 3, right - MARGIN.left + 6, bottom - MARGIN.top + 6);
    pen.clip();
  }

  #trace(xs, ys) {
    this.pen.beginPath();
    for (const [i, x] of xs.entries()) this.pen.lineTo(this.x(x), this.y(ys[i]));
  }

  line(xs, ys, colour, dotted = false, width = dotted ? 1.5 : 2) {
    this.#trace(xs, ys);
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width });
    this.pen.setLineDash(dotted ? [3, 3] : []);
    this.pen.stroke();
  }

  band(xs, lows, highs, colour) {
    this.#trace([...xs, ...xs.toReversed()], [...lows, ...highs.toReversed()]);
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: 0.25 });
    this.pen.fill();
    this.pen.globalAlpha = 1;
  }

  dots(xs, ys, colourOf) {
    this.pen.globalAlpha = 0.6;
    xs.forEach((x, i) => {
      this.pen.fillStyle = colourOf(i);
      this.pen.fillRect(this.x(x) - 1.25, Math.min(this.y(ys[i]), this.bottom) - 1.25, 2.5, 2.5);
    });
    this.pen.globalAlpha = 1;
  }

  bar(from, to, height, colour) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(
      this.x(from),
      this.y(height),
      this.x(to) - this.x(from) - 1,
      this.bottom - this.y(height),
    );
  }

  level(value) {
    this.line([this.across.low, this.across.high], [value, value], THEME.text, true);
  }

  cursor(value) {
    this.line([value, value], [this.up.low, this.up.high], THEME.second);
  }
}

// How far along a chart's horizontal axis a pointer is, from 0 to 1.
export function shareAcross(event) {
  return clamp(
    (event.offsetX - MARGIN.left) / (event.target.clientWidth - MARGIN.left - MARGIN.right),
    0,
    1,
  );
}
