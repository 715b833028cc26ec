// The page's data, and small helpers for its elements. Text only ever goes in as text.

const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

function unpack(value) {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  if (!value.packed) return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, unpack(v)]));
  const text = atob(value.base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new ARRAYS[value.packed](bytes.buffer);
}

const byId = (id) => document.getElementById(id);
const DATA = unpack(JSON.parse(byId("data").textContent));

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const range = (count) => Array.from({ length: count }, (_, i) => i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function number(value) {
  if (!Number.isFinite(value)) return "–";
  return (Math.abs(value) >= 100 ? WHOLE : SMALL).format(value);
}

const percent = (share) => `${number(100 * share)}%`;

function quantiles(values, shares) {
  const sorted = Float64Array.from(values).filter(Number.isFinite).sort();
  return shares.map((share) => sorted[Math.round(share * (sorted.length - 1))]);
}

// However often the result is called, `draw` runs once for the next frame.
function oncePerFrame(draw) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}
