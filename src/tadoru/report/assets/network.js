// The network's page: its controls, charts and table, around the map.

const MOST_ROWS = 100;
const BINS = 30;
const atlas = DATA.points && new Atlas(byId("atlas"), select);
let selected = null;

const measure = () => MEASURES[byId("measure").value];
const shownLinks = () => (byId("unseen").checked ? EVERY_LINK : SEEN_LINKS);

function slot() {
  if (!DATA.hours || byId("day").value === "any") return ANY_TIME;
  return byId("hour").valueAsNumber + (byId("day").value === "weekend" ? 24 : 0);
}

function drawAtlas(scale, values) {
  const groups = scale.colours.map((colour) => [colour, []]);
  const coloured = new Uint8Array(LINKS);
  shownLinks().forEach((link, k) => {
    if (!(values[k] > 0)) return;
    groups[scale.shade(values[k])][1].push(link);
    coloured[link] = 1;
  });
  atlas.draw([[THEME.faint, EVERY_LINK.filter((link) => !coloured[link])], ...groups]);
  scale.showIn(byId("legend"));
  byId("unit").textContent = measure().unit;
  byId("unseen-key").hidden = !coloured.includes(0);
}

function drawHistogram(scale, values) {
  const { log, unit, format } = measure();
  const [least, most] = quantiles(values.filter((value) => value > 0), [0.002, 0.998]);
  const [low, high] = log ? [least, Math.max(most, 2 * least)] : [0, most];
  const edge = (k) => (log ? low * (high / low) ** (k / BINS) : (high * k) / BINS);
  const counts = new Uint32Array(BINS);
  for (const value of values) {
    const share = log ? Math.log(value / low) / Math.log(high / low) : value / high;
    if (value > 0) counts[clamp(Math.floor(share * BINS), 0, BINS - 1)]++;
  }
  const up = { low: 0, high: Math.max(...counts), label: "links" };
  const chart = new Chart(byId("histogram"), { low, high, log, label: unit, format }, up);
  counts.forEach((count, k) => chart.bar(edge(k), edge(k + 1), count, scale.colour(edge(k + 0.5))));
}

// How long all the trips' driving would take in each slot, beside its time over the whole day.
const SLOWING = (() => {
  const driving = (at) => SEEN_LINKS.reduce((sum, link) => sum + DATA.trips[link] * seconds(link, at), 0);
  const usual = driving(ANY_TIME);
  return DATA.hours && range(48).map((at) => driving(at) / usual);
})();

function drawDay() {
  const whole = selected === null;
  const values = whole ? SLOWING : range(48).map((at) => seconds(selected, at));
  const hours = range(24).map((hour) => hour + 0.5);
  const across = { low: 0, high: 24, label: "hour", ticks: range(9).map((k) => 3 * k) };
  const up = { low: 0.95 * Math.min(...values), high: 1.05 * Math.max(...values), label: "seconds" };
  const chart = new Chart(byId("daily"), across, whole ? { ...up, label: "of the usual time", format: percent } : up);
  chart.line(hours, values.slice(0, 24), THEME.first);
  chart.line(hours, values.slice(24), THEME.text, true);
  if (slot() !== ANY_TIME) chart.cursor((slot() % 24) + 0.5);
  byId("daily-title").textContent = whole ? "Time through the day" : `Link ${DATA.ids[selected]} through the day`;
  byId("clock").textContent = slot() === ANY_TIME ? "all day" : `${String(slot() % 24).padStart(2, "0")}:30`;
}

function listLinks() {
  const [wanted, order, at] = [byId("search").value.trim(), MEASURES[byId("order").value], slot()];
  const lower = wanted.toLowerCase();
  const found = wanted ? EVERY_LINK.filter((link) => DATA.ids[link].toLowerCase().includes(lower)) : shownLinks();
  const ranks = found.map((link) => (DATA.ids[link] === wanted ? Number.MAX_VALUE : order.worst * order.of(link, at) || -Number.MAX_VALUE));
  const rows = range(found.length).sort((a, b) => ranks[b] - ranks[a]).slice(0, MOST_ROWS).map((k) => {
    const row = element("tr", ...factsOf(found[k], at).map(([, text]) => element("td", text)));
    row.tabIndex = 0;
    row.addEventListener("click", () => visit(found[k]));
    row.addEventListener("keydown", (event) => event.key === "Enter" && visit(found[k]));
    return row;
  });
  byId("links").tHead.replaceChildren(element("tr", ...factsOf(0, at).map(([name]) => element("th", name))));
  byId("links").tBodies[0].replaceChildren(...rows);
  byId("listed").textContent = `${rows.length} of ${number(found.length)}`;
}

function describeSelected() {
  const facts = selected === null ? [] : factsOf(selected, slot()).filter(([, text]) => text);
  byId("details").hidden = !facts.length;
  byId("details").replaceChildren(...facts.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  if (DATA.hours) drawDay();
}

function select(link) {
  selected = link;
  describeSelected();
  if (atlas) Object.assign(atlas, { selected }).draw();
}

function visit(link) {
  atlas?.fit([link], 0.15);
  select(link);
  byId(atlas ? "atlas" : "details").scrollIntoView({ block: "nearest" });
}

function drawLinks() {
  const [shown, at] = [measure(), slot()];
  const scale = colourScale(usualRange(shown));
  const values = shownLinks().map((link) => shown.of(link, at));
  if (atlas) drawAtlas(scale, values);
  drawHistogram(scale, values);
  describeSelected();
}

function drawTests({ actual, predicted, inside, coverage, interval }) {
  const [low, high] = quantiles([...actual, ...predicted], [0, 1]);
  const axis = (label) => ({ low, high, log: true, label });
  const scatter = new Chart(byId("tested"), axis("predicted, seconds"), axis("actual, seconds"));
  scatter.dots(predicted, actual, (k) => (inside[k] ? THEME.first : THEME.second));
  scatter.line([low, high], [low, high], THEME.text, true);

  const fifths = coverage.map((_, k) => k + 1);
  const across = { low: 0.5, high: fifths.length + 0.5, ticks: fifths, label: "fifths, from the shortest routes up" };
  const bars = new Chart(byId("coverage"), across, { low: 0, high: 1, label: "covered", format: percent });
  coverage.forEach((share, k) => bars.bar(k + 0.65, k + 1.35, share, THEME.first));
  bars.level(interval);
}

for (const id of ["measure", "unseen", "day"]) byId(id)?.addEventListener("change", drawLinks);
for (const id of ["unseen", "day", "hour", "order"]) byId(id)?.addEventListener("change", listLinks);
byId("search").addEventListener("input", listLinks);
const drawSoon = oncePerFrame(drawLinks);
byId("hour")?.addEventListener("input", () => {
  if (byId("day").value === "any") byId("day").value = "weekday";
  drawSoon();
});
if (atlas) {
  byId("closer").addEventListener("click", () => atlas.zoom(1.6));
  byId("farther").addEventListener("click", () => atlas.zoom(1 / 1.6));
  byId("whole").addEventListener("click", () => {
    atlas.fit(EVERY_LINK);
    atlas.draw();
  });
  if (DATA.route?.length) atlas.fit(DATA.route, 0.8);
}
if (DATA.departure) [byId("day").value, byId("hour").value] = DATA.departure;
listLinks();
keepDrawn(() => {
  drawLinks();
  if (DATA.tested) drawTests(DATA.tested);
});
