// Unpacks the arrays of packing.py.
"use strict";

const DATA = JSON.parse(document.getElementById("page-data").textContent);
const chosen = {}; // the place of each picker's choice
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const blockOf = (element) => DATA.blocks[element.closest(".block").dataset.block];

async function unpack() {
  const binary = atob(DATA.stream);
  const packed = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) packed[at] = binary.charCodeAt(at);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const [bytes, count] = [new Uint8Array(planes.length), planes.length / 8];
  for (let plane = 0; plane < 8; plane++) {
    for (let at = 0; at < count; at++) bytes[8 * at + plane] = planes[plane * count + at];
  }
  DATA.numbers = new Float64Array(bytes.buffer);
}

const unpacked = unpack(); // under way while the browser reads Plotly's script

function numbersOf(array) {
  const stored = DATA.numbers.subarray(array.start, array.start + array.size);
  let total = 0;
  return (array.numbers ??= array.steps ? stored.map((step) => (total += step)) : stored);
}

const isDated = (source) => Boolean(DATA.arrays[source.array]?.dated);

// A list as it is, a packed array, or the chosen series' part of one. A missing number is null.
function valuesOf(source = []) {
  if (Array.isArray(source)) return source;
  const array = DATA.arrays[source.array];
  const series = chosen.series ?? 0;
  const bounds = "offsets" in source ? numbersOf(DATA.arrays[source.offsets]).subarray(series, series + 2) : [];
  return Array.from(numbersOf(array).subarray(...bounds), (value) => {
    if (array.dated) return new Date(value * 1000).toISOString().slice(0, 19);
    return array.texts ? array.texts[value] : Number.isFinite(value) ? value : null;
  });
}
