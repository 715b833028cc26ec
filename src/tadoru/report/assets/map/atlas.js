// The map's view. While it moves, the last picture is shifted and stretched; it is drawn afresh at rest.

import { roundTicks, surface } from "../shared/charts.js";
import { oncePerFrame } from "../shared/elements.js";
import { clamp, distance } from "../shared/numbers.js";
import { THEME } from "../shared/theme.js";
import { CENTRE, CLICK_PX, followGestures } from "./gestures.js";
import { apart, boundsOf, GEOMETRY, isPlaced, thicknessIn } from "./lines.js";
import { EVERY_LINK } from "./links.js";
import { paint } from "./painting.js";
import { linksNear } from "./picking.js";
import { deselect, SELECTION, select } from "./selection.js";

const REST_MS = 120;
const LONGEST_USUAL_LINK_PX = 5000;
const FEWEST_LINKS_ACROSS = 4;
const BORDER_PX = 32;
const SIDE_BORDER_PX = 56; // clear of the buttons

export class Atlas {
  #canvas;
  #picture = document.createElement("canvas");
  #colouring = null;
  #view = null; // { x, y, zoom, width, height, thickness }
  #pictured = null; // the view that the picture is of
  #whole = boundsOf(EVERY_LINK);
  #framed = this.#whole; // kept in view at any size, until the reader moves the map
  #lastPick = null;
  #timer = null;
  #showSoon = oncePerFrame(() => this.#show());

  constructor(canvas) {
    this.#canvas = canvas;
    followGestures(canvas, this);
  }

  // Bring these links into view, at the next `draw`.
  frame(links) {
    if (links.some(isPlaced)) this.#framed = boundsOf(links);
  }

  zoom(factor, about = CENTRE) {
    const { x, y, zoom: old } = this.#view;
    const closest = Math.max(LONGEST_USUAL_LINK_PX / GEOMETRY.usualSpan, old);
    const zoom = clamp(old * factor, this.#viewOf(this.#whole).zoom / 4, closest);
    this.#moveTo({
      x: x + about.x / old - about.x / zoom,
      y: y + about.y / old - about.y / zoom,
      zoom,
    });
  }

  pan(right, down) {
    const { x, y, zoom } = this.#view;
    this.#moveTo({ x: x - right / zoom, y: y - down / zoom, zoom });
  }

  // Picking one spot again gives the next link there.
  pick(point, radius) {
    const near = linksNear(point, radius, this.#view);
    const isAgain = this.#lastPick && apart(this.#lastPick, point) < CLICK_PX;
    const next = isAgain ? near.indexOf(SELECTION.links[0]) + 1 : 0;
    this.#lastPick = point;
    if (near.length) select(near[next % near.length]);
    else deselect();
  }

  draw(colouring = this.#colouring) {
    this.#colouring = colouring;
    const { pen, width, height } = surface(this.#canvas);
    if (!width || !colouring) return;
    this.#look(this.#framed ? this.#viewOf(this.#framed) : this.#view);
    pen.translate(width / 2, height / 2);
    paint(pen, this.#view, colouring);
    Object.assign(this.#picture, { width: this.#canvas.width, height: this.#canvas.height });
    this.#picture.getContext("2d").drawImage(this.#canvas, 0, 0);
    this.#pictured = this.#view;
    this.#drawScaleBar(pen);
    this.#canvas.ariaBusy = false;
  }

  #viewOf({ left, right, top, bottom }) {
    const least = FEWEST_LINKS_ACROSS * GEOMETRY.usualSpan;
    const fitting = (pixels, border, side) =>
      Math.max(pixels - 2 * border, pixels / 2) / Math.max(side, least);
    const zoom = Math.min(
      fitting(this.#canvas.clientWidth, SIDE_BORDER_PX, right - left),
      fitting(this.#canvas.clientHeight, BORDER_PX, bottom - top),
    );
    return { x: (left + right) / 2, y: (top + bottom) / 2, zoom };
  }

  #look({ x, y, zoom }) {
    const old = this.#view;
    if (x !== old?.x || y !== old.y || zoom !== old.zoom) this.#lastPick = null;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    this.#view = { x, y, zoom, width, height, thickness: thicknessIn(zoom) };
  }

  #moveTo(view) {
    this.#framed = null;
    this.#look(view);
    this.#canvas.ariaBusy = true;
    this.#showSoon();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.draw(), REST_MS);
  }

  #show() {
    const [now, then] = [this.#view, this.#pictured];
    if (now === then) return;
    const { pen, width, height } = surface(this.#canvas);
    const stretch = now.zoom / then.zoom;
    const [wide, high] = [then.width * stretch, then.height * stretch];
    pen.translate(width / 2, height / 2);
    pen.drawImage(
      this.#picture,
      (then.x - now.x) * now.zoom - wide / 2,
      (then.y - now.y) * now.zoom - high / 2,
      wide,
      high,
    );
    this.#drawScaleBar(pen);
  }

  #drawScaleBar(pen) {
    if (!GEOMETRY.inMetres) return;
    const { zoom, width, height } = this.#view;
    const metres = roundTicks(0, 300 / zoom)[1];
    const [left, bottom] = [12 - width / 2, height / 2 - 12];
    pen.fillStyle = THEME.card;
    pen.fillRect(left - 4, bottom - 18, metres * zoom + 8, 24);
    pen.fillStyle = THEME.text;
    pen.fillRect(left, bottom, metres * zoom, 2);
    pen.fillText(distance(metres), left, bottom - 5);
  }
}
