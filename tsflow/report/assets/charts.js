// Turns the charts of blocks.py into Plotly figures.
"use strict";

const DAY = "%a %-d %b %Y";
const TIME_FORMATS = { year: "%Y", quarter: "%Y Q%q", month: "%b %Y", hour: `${DAY} %H:%M`, minute: `${DAY} %H:%M`, second: `${DAY} %X` };
const DENSE = 600; // points, from which a line is drawn thinner
const MOST_SPAN_LABELS = 6; // more would overlap

// Plotly reads a little HTML in its labels, and users' text must stay text.
const plain = (text) => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function faded(name, opacity) {
  const channels = colour(name).match(/\w\w/g).map((hex) => parseInt(hex, 16));
  return `rgba(${channels},${opacity})`;
}

function values(source) {
  const items = valuesOf(source);
  return typeof items[0] === "string" && !isDated(source) ? items.map(plain) : items;
}

function numberFormat(numbers) {
  const size = numbers.reduce((largest, value) => Math.max(largest, Math.abs(value)), 0);
  return size >= 1e13 || size < 1e-4 ? ".4~g" : size >= 1e4 ? ",.0f" : ",.4~r";
}

// The stretches of rows between gaps.
function unbroken(y) {
  const stretches = [];
  y.forEach((value, row) => {
    if (value === null) return;
    if (row === 0 || y[row - 1] === null) stretches.push([]);
    stretches.at(-1).push(row);
  });
  return stretches;
}

function bandTraces(mark, base) {
  const { x, y } = base;
  const upper = values(mark.upper);
  const outline = { x: [], y: [] };
  for (const rows of unbroken(y)) {
    const back = [...rows].reverse();
    outline.x.push(...rows.map((row) => x[row]), ...back.map((row) => x[row]), null);
    outline.y.push(...rows.map((row) => y[row]), ...back.map((row) => upper[row]), null);
  }
  const fill = faded(mark.colour, mark.opacity * colour("fill")); // dark paper needs a stronger tint
  const format = numberFormat(upper);
  const line = { color: fill, width: x.length === 1 ? 14 : 0 }; // one step has no area to fill
  const area = { ...outline, mode: "lines", fill: "toself", fillcolor: fill, line, hoverinfo: "skip" };
  const hovertemplate = `%{y:${format}} to %{customdata:${format}}`;
  const hover = { ...base, mode: "lines", line: { color: fill, width: 0 }, customdata: upper, hovertemplate };
  return mark.name ? [area, hover] : [area];
}

function traces(mark) {
  const [x, y] = [values(mark.x), values(mark.y)];
  if (!x.length) return [];
  const color = faded(mark.colour, mark.opacity);
  const text = mark.labels === undefined ? undefined : values(mark.labels);
  const hovertemplate = `${text ? "%{text}: " : ""}%{y:${numberFormat(y)}}${mark.name ? "" : "<extra></extra>"}`;
  const base = { x, y, text, hovertemplate, name: plain(mark.caption ?? mark.name ?? "") };
  if (mark.kind === "band") return bandTraces(mark, base);
  if (mark.kind === "points") return [{ ...base, mode: "markers", marker: { color, size: 4 * mark.width } }];
  if (mark.kind === "bars" || mark.kind === "stems") {
    const width = mark.kind === "stems" && x.length < 100 ? 0.45 : undefined;
    return [{ ...base, type: "bar", width, textposition: "none", marker: { color, line: { width: 0 } } }];
  }
  // A point between two gaps has no line to show it.
  const lonely = new Set(unbroken(y).filter((rows) => rows.length === 1).flat());
  const size = mark.dotted ? 6 : y.map((_, row) => (lonely.has(row) ? 4 : 0));
  const line = { color, width: x.length < DENSE ? mark.width : 0.6 * mark.width, dash: mark.dashed ? "dot" : "solid" };
  if (mark.kind === "link") return [{ x, y, mode: "lines", line, hoverinfo: "skip" }];
  const mode = mark.dotted || lonely.size ? "lines+markers" : "lines";
  return [{ ...base, mode, line, marker: { color, size, opacity: 1, line: { width: 0 } } }];
}

// Plotly scales the y axis to all the data, even when only a stretch of it is in view.
function rangeWithin(data, [from, to]) {
  const place = (x) => (typeof x === "string" ? x.replace(" ", "T") : x);
  let [low, high] = [Infinity, -Infinity];
  for (const trace of data) {
    trace.y.forEach((y, row) => {
      if (y === null || trace.x[row] < place(from) || trace.x[row] > place(to)) return;
      [low, high] = [Math.min(low, y), Math.max(high, y)];
    });
  }
  return low < high ? [low - (high - low) * 0.06, high + (high - low) * 0.06] : undefined;
}

function axis(name, logarithmic) {
  return {
    title: { text: plain(name), standoff: 8, font: { size: 12 } },
    type: logarithmic ? "log" : "-",
    zeroline: false,
    gridcolor: colour("rule"),
    linecolor: colour("rule"),
    exponentformat: "B",
    minexponent: 4,
    separatethousands: true,
  };
}

function spanShape({ start: x0, end: x1 }) {
  const common = { x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below" };
  if (x0 === x1) return { ...common, type: "line", line: { color: colour("muted"), width: 1, dash: "dot" } };
  return { ...common, type: "rect", fillcolor: faded("muted", 0.14), line: { width: 0 } };
}

function levelShape(y) {
  const line = { color: colour("muted"), width: 1, dash: y === 0 ? "solid" : "dash" };
  return { type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line };
}

function targetShape(y, group) {
  return { type: "line", x0: group - 0.46, x1: group + 0.46, y0: y, y1: y, line: { color: colour("ink"), width: 1.5, dash: "dash" } };
}

// Left alone, Plotly would put months under a few quarters or years.
function periodTicks([from, to], most) {
  const months = (Date.parse(to.slice(0, 10)) - Date.parse(from.slice(0, 10))) / (30.4 * 864e5) / most;
  const steps = { month: [1], quarter: [3, 6], year: [12] }[DATA.unit] ?? [];
  const step = steps.find((step) => months <= step);
  return step ? { dtick: `M${step}`, tickformat: TIME_FORMATS[DATA.unit] } : {};
}

// `view` is the stretch of x to show, or null for all of it. `hidden` holds names from the legend.
function figure(chart, hidden, view, width) {
  const data = chart.marks.filter((mark) => !hidden.has(mark.name)).flatMap(traces);
  const xs = chart.marks.flatMap((mark) => values(mark.x));
  const dated = chart.marks.some((mark) => isDated(mark.x));
  const xaxis = { ...axis(chart.x_name, chart.log_x), showgrid: false, showline: true, ticks: "outside", automargin: "bottom" };
  const yaxis = { ...axis(chart.y_name, chart.log_y), fixedrange: true, showline: false, automargin: "left", ticklabelstandoff: 4 };
  xaxis.tickcolor = colour("rule");
  if (dated) Object.assign(xaxis, { type: "date", hoverformat: TIME_FORMATS[DATA.unit] ?? DAY });
  else if (typeof xs[0] === "string") xaxis.type = "category";
  else if (xs.every(Number.isInteger) && xs.every((x) => Math.abs(x - xs[0]) < 7)) xaxis.dtick = 1;
  // Labels that tilt or spill sideways change the margins, which changes the labels, and Plotly may never settle.
  if (xaxis.type !== "category") Object.assign(xaxis, { tickangle: 0, nticks: Math.ceil(width / (dated ? 100 : 70)) });
  const [first, last] = [xs.reduce((a, b) => (a < b ? a : b), xs[0]), xs.reduce((a, b) => (a > b ? a : b), xs[0])];
  if (dated) Object.assign(xaxis, periodTicks(view ?? [first, last], xaxis.nticks));
  if (chart.log_x) Object.assign(xaxis, { dtick: "D2", minorloglabels: "complete", hoverformat: ",.4~r" });
  if (chart.log_y) Object.assign(yaxis, { exponentformat: "power", minexponent: 2, nticks: 6 });
  if (chart.slider) xaxis.rangeslider = { thickness: 0.08, bgcolor: colour("tint"), yaxis: { rangemode: "auto" } };
  if (chart.from_zero) yaxis.rangemode = "tozero";
  if (view) xaxis.range = [...view];
  if (view && !chart.log_x && !chart.from_zero) yaxis.range = rangeWithin(data, view);

  // A shape outside the data would stretch the axis to reach it.
  const spans = (chart.spans ?? [])
    .filter(({ start, end }) => !dated || (end >= first && start <= last))
    .map((span) => (dated ? { ...span, start: span.start < first ? first : span.start, end: span.end > last ? last : span.end } : span));
  const inView = ({ start, end }) => !view || !dated || (end >= view[0] && start <= view[1]);
  const labelled = spans.filter((span) => span.label && inView(span)).slice(0, MOST_SPAN_LABELS);
  const cutoffs = values(chart.cutoffs).map((x) => ({ start: x, end: x }));
  const scattered = !dated && chart.marks.some((mark) => mark.kind === "points" || mark.labels || mark.caption);
  const layout = {
    xaxis,
    yaxis,
    width,
    margin: { l: 58, r: 16, t: labelled.length ? 22 : 8, b: 40 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 11.5, color: colour("muted") },
    paper_bgcolor: colour("paper"),
    plot_bgcolor: colour("paper"),
    showlegend: false,
    barmode: chart.stacked ? "relative" : "group",
    bargap: xaxis.type === "category" ? 0.2 : 0.08,
    bargroupgap: xaxis.type === "category" ? 0.12 : 0,
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must still scroll the page
    hovermode: scattered ? "closest" : "x unified",
    hoverlabel: { bgcolor: colour("paper"), bordercolor: colour("rule"), font: { color: colour("ink") }, namelength: -1 },
    shapes: [...[...spans, ...cutoffs].map(spanShape), ...(chart.levels ?? []).map(levelShape), ...(chart.targets ?? []).map(targetShape)],
    annotations: labelled.map(({ start: x, end, label }) => ({
      x: chart.log_x ? Math.log10(x) : x,
      text: plain(label),
      yref: "paper",
      y: 1,
      xanchor: x === end ? "center" : "left",
      yanchor: "bottom",
      showarrow: false,
    })),
  };
  return { data, layout, config: { displayModeBar: false, showTips: false, doubleClick: "autosize" } };
}

function recentView(chart) {
  const [recent] = values(chart.recent);
  if (recent === undefined) return null;
  const last = chart.marks.flatMap((mark) => values(mark.x).slice(-1)).reduce((a, b) => (a > b ? a : b));
  if (typeof last === "number") return [recent, last + (last - recent) * 0.01];
  const [from, to] = [recent, last].map((time) => Date.parse(`${time}Z`));
  return [recent, new Date(to + (to - from) * 0.01).toISOString().slice(0, 19)];
}
