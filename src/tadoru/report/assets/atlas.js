// The map. While it moves, the last picture is shifted and stretched; it is drawn afresh at rest.

const REST_MS = 120;
const CLICK_PX = 4;
const PICK_RADIUS_PX = 12;

class Atlas {
  #picture = document.createElement("canvas");
  #pictured = null; // the view that the picture is of
  #pointers = new Map();
  #timer = null;
  #travelled = 0;
  #showSoon = oncePerFrame(() => this.#show());

  constructor(canvas, onPick) {
    Object.assign(this, { canvas, onPick, groups: [], selected: null });
    // Each link's tail and head. North is up, and a canvas counts downward.
    this.segments = new Float32Array(4 * LINKS).map((_, k) => {
      const node = DATA.ends[(k & 2 ? LINKS : 0) + (k >> 2)];
      return k & 1 ? -DATA.points[2 * node + 1] : DATA.points[2 * node];
    });
    const span = (link) => Math.hypot(...[0, 1].map((k) => this.segments[4 * link + 2 + k] - this.segments[4 * link + k]));
    this.usualSpan = quantiles(EVERY_LINK.map(span).filter(Boolean), [0.5])[0] ?? 1;
    this.fit(EVERY_LINK);
    this.widest = this.view.zoom / 4;
    this.#listen();
  }

  fit(links, room = 0.94) {
    const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
      quantiles(links.flatMap((link) => [0, 2].map((end) => this.segments[4 * link + end + axis])), [0, 1]),
    );
    if (left === undefined && this.view) return;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const [wide, high] = [right - left, bottom - top].map((side) => Math.max(side, this.usualSpan));
    this.view = { x: (left + right) / 2, y: (top + bottom) / 2, zoom: room * Math.min(width / wide, height / high) };
  }

  // By `factor`, about a point given from the canvas's centre.
  zoom(factor, x = 0, y = 0) {
    const old = this.view.zoom;
    const zoom = clamp(old * factor, this.widest, Math.max(5000 / this.usualSpan, old));
    this.view = { x: this.view.x + x / old - x / zoom, y: this.view.y + y / old - y / zoom, zoom };
    this.#moved();
  }

  pan(x, y) {
    this.view = { ...this.view, x: this.view.x - x / this.view.zoom, y: this.view.y - y / this.view.zoom };
    this.#moved();
  }

  get #thickness() {
    return clamp(0.1 * this.usualSpan * this.view.zoom, 1, 5);
  }

  // Call `visit` with the ends of each link that is in sight, in pixels from the centre.
  #eachInSight(links, visit) {
    const { segments, view } = this;
    const [wide, high] = [this.canvas.clientWidth / 2 + 8, this.canvas.clientHeight / 2 + 8];
    const aside = 0.6 * this.#thickness;
    for (const link of links) {
      const x = (segments[4 * link] - view.x) * view.zoom;
      const y = (segments[4 * link + 1] - view.y) * view.zoom;
      const u = (segments[4 * link + 2] - view.x) * view.zoom;
      const v = (segments[4 * link + 3] - view.y) * view.zoom;
      if (!(Math.max(x, u) > -wide && Math.min(x, u) < wide && Math.max(y, v) > -high && Math.min(y, v) < high)) continue;
      const turn = (aside * DATA.directed[link]) / (Math.sqrt((u - x) ** 2 + (v - y) ** 2) || 1);
      visit(x + (y - v) * turn, y + (u - x) * turn, u + (y - v) * turn, v + (u - x) * turn, link);
    }
  }

  #stroke(pen, links, colour, thickness) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
    let pending = 0;
    pen.beginPath();
    this.#eachInSight(links, (x, y, u, v) => {
      pen.moveTo(x, y);
      pen.lineTo(u, v);
      if (++pending % 16) return; // long paths are slow to fill
      pen.stroke();
      pen.beginPath();
    });
    pen.stroke();
  }

  // `groups` are pairs of a colour and its links, from the bottom up.
  draw(groups = this.groups) {
    this.groups = groups;
    const { pen, width, height } = surface(this.canvas);
    const thickness = this.#thickness;
    pen.translate(width / 2, height / 2);
    for (const [colour, links] of groups) this.#stroke(pen, links, colour, thickness);
    pen.lineCap = "round";
    for (const [links, colour] of [[DATA.route ?? [], THEME.second], [this.selected === null ? [] : [this.selected], THEME.text]]) {
      this.#stroke(pen, links, THEME.card, thickness + 6);
      this.#stroke(pen, links, colour, thickness + 3);
    }
    Object.assign(this.#picture, { width: this.canvas.width, height: this.canvas.height });
    this.#picture.getContext("2d").drawImage(this.canvas, 0, 0);
    this.#pictured = this.view;
    this.#show();
  }

  #moved() {
    this.#showSoon();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.draw(), REST_MS);
  }

  #show() {
    const { pen, width, height } = surface(this.canvas);
    const [now, then] = [this.view, this.#pictured];
    const stretch = now.zoom / then.zoom;
    const left = (width * (1 - stretch)) / 2 + (then.x - now.x) * now.zoom;
    const top = (height * (1 - stretch)) / 2 + (then.y - now.y) * now.zoom;
    pen.drawImage(this.#picture, left, top, width * stretch, height * stretch);
    if (!DATA.metric) return;
    const metres = roundTicks(0, 400 / now.zoom)[1];
    pen.fillStyle = THEME.text;
    pen.fillRect(12, height - 12, metres * now.zoom, 2);
    pen.fillText(metres < 1000 ? `${number(metres)} m` : `${number(metres / 1000)} km`, 12, height - 17);
  }

  #nearest([px, py]) {
    let [best, least] = [null, PICK_RADIUS_PX];
    this.#eachInSight(EVERY_LINK, (x, y, u, v, link) => {
      const along = clamp(((px - x) * (u - x) + (py - y) * (v - y)) / ((u - x) ** 2 + (v - y) ** 2 || 1), 0, 1);
      const distance = Math.hypot(x + along * (u - x) - px, y + along * (v - y) - py);
      if (distance < least) [best, least] = [link, distance];
    });
    return best;
  }

  #drag(id, [x, y]) {
    const [oldX, oldY] = this.#pointers.get(id);
    const other = [...this.#pointers].find(([otherId]) => otherId !== id)?.[1];
    this.#pointers.set(id, [x, y]);
    this.#travelled += Math.hypot(x - oldX, y - oldY);
    if (!other) return this.pan(x - oldX, y - oldY);
    const [apart, before] = [Math.hypot(x - other[0], y - other[1]), Math.hypot(oldX - other[0], oldY - other[1])];
    if (apart && before) this.zoom(apart / before, ...other);
  }

  #listen() {
    const { canvas } = this;
    const place = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, place(event));
      this.#travelled = 0;
    });
    canvas.addEventListener("pointermove", (event) => {
      if (this.#pointers.has(event.pointerId)) this.#drag(event.pointerId, place(event));
    });
    canvas.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    canvas.addEventListener("click", (event) => {
      if (this.#travelled < CLICK_PX) this.onPick(this.#nearest(place(event)));
    });
    const onWheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), ...place(event));
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
    canvas.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
      if (!step) return;
      event.preventDefault();
      this.pan(...step);
    });
  }
}
