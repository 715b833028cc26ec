// The page's data, as report/packing.py packed it.

import { byId } from "./elements.js";

const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

function inflated(base64) {
  const text = atob(base64); // Uint8Array.fromBase64 would shut out phones of a few years' age
  const bytes = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
  const deflated = new Blob([bytes]).stream();
  return new Response(deflated.pipeThrough(new DecompressionStream("deflate")));
}

function fromPlanes(planes, Kind) {
  const size = Kind.BYTES_PER_ELEMENT;
  const count = planes.length / size;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < size; plane++) {
    for (let k = 0; k < count; k++) bytes[k * size + plane] = planes[plane * count + k];
  }
  return new Kind(bytes.buffer);
}

function fromChanges(zigzags, step, width) {
  const row = new Int32Array(width);
  const values = new (step === 1 ? Int32Array : Float32Array)(zigzags.buffer); // in place
  for (let k = 0; k < zigzags.length; k++) {
    row[k % width] += (zigzags[k] >>> 1) ^ -(zigzags[k] & 1);
    values[k] = step * row[k % width];
  }
  return values;
}

async function unpacked(value) {
  if (value === null || typeof value !== "object") return value;
  if (!value.packed) {
    for (const key of Object.keys(value)) value[key] = await unpacked(value[key]);
    return value;
  }
  const contents = inflated(value.base64);
  if (value.packed === "json") return contents.json();
  const array = fromPlanes(new Uint8Array(await contents.arrayBuffer()), ARRAYS[value.packed]);
  return value.step ? fromChanges(array, value.step, value.width) : array;
}

export const DATA = await unpacked(JSON.parse(byId("data").textContent));
