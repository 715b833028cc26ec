// The links' figures. A slot is an hour of a weekday (0 to 23) or a weekend day (24 to 47).

const LINKS = DATA.ids.length;
const EVERY_LINK = range(LINKS);
const SEEN_LINKS = EVERY_LINK.filter((link) => DATA.trips[link]);
const ANY_TIME = -1;
const [ESTIMATE, LOW, HIGH] = [0, 1, 2];

function seconds(link, slot, figure = ESTIMATE) {
  const { least, step, codes } = DATA.times;
  const [layer, scale] = slot === ANY_TIME ? [0, 1] : [1 + DATA.hours.periods[slot], DATA.hours.scales[slot]];
  return scale * Math.exp(least + step * codes[(3 * layer + figure) * LINKS + link]);
}

// `worst` is the direction in which the table's order runs.
const MEASURES = {
  speed: { unit: "km/h", worst: -1, of: (link, slot) => (3.6 * DATA.lengths[link]) / seconds(link, slot) },
  time: { unit: "seconds", worst: 1, log: true, of: seconds },
  uncertainty: {
    unit: `half the ${percent(DATA.interval)} interval, as a share of the time`,
    worst: 1,
    format: percent,
    of: (link, slot) => (seconds(link, slot, HIGH) - seconds(link, slot, LOW)) / 2 / seconds(link, slot),
  },
  trips: { unit: "trips", worst: 1, log: true, of: (link) => DATA.trips[link] },
};

// Taken over the whole day, so that one colour means the same at every hour.
function usualRange(measure) {
  measure.range ??= quantiles(SEEN_LINKS.map((link) => measure.of(link, ANY_TIME)), [0.02, 0.98]);
  const [low, high] = measure.range;
  return { low, high: high > low ? high : 2 * low, log: measure.log, format: measure.format };
}

// Pairs of a name and its text.
function factsOf(link, slot) {
  const [estimate, low, high] = [ESTIMATE, LOW, HIGH].map((figure) => number(seconds(link, slot, figure)));
  const [from, to] = [link, LINKS + link].map((k) => DATA.nodeIds[DATA.ends[k]]);
  return [
    ["Link", DATA.ids[link]],
    DATA.nodeIds.length && ["Nodes", `${from} ${DATA.directed[link] ? "→" : "↔"} ${to}`],
    DATA.classNames.some(Boolean) && ["Class", DATA.classNames[DATA.classes[link]]],
    DATA.lengths && ["Length, m", number(DATA.lengths[link])],
    ["Time, s", estimate],
    [`${percent(DATA.interval)} interval`, `${low} to ${high}`],
    DATA.lengths && ["Speed, km/h", number(MEASURES.speed.of(link, slot))],
    ["Trips", number(DATA.trips[link])],
    ["Same trips as", DATA.ids[DATA.twins[link]] ?? ""],
  ].filter(Boolean);
}
