// Arithmetic, and figures as text.

export const range = (count) => Array.from({ length: count }, (_, i) => i);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const sumOf = (items, figure) => items.reduce((sum, item) => sum + figure(item), 0);
export const roughly = (value) => Number(value.toPrecision(2));

export function quantiles(values, shares) {
  const sorted = Float64Array.from(values).filter(Number.isFinite).sort();
  return shares.map((share) => sorted[Math.round(share * (sorted.length - 1))]);
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function number(value) {
  if (!Number.isFinite(value)) return "–";
  return (Math.abs(value) >= 100 ? WHOLE : SMALL).format(value);
}

export const percent = (share) => `${number(100 * share)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const distance = (metres) =>
  metres >= 1000
    ? `${number(metres / 1000)} km`
    : `${number(metres >= 10 ? Math.round(metres) : metres)} m`;

export function duration(seconds) {
  if (seconds < 100) return `${number(seconds)} s`;
  const [whole, minutes] = [Math.round(seconds), Math.round(seconds / 60)];
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
