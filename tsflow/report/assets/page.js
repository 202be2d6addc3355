// The page's behaviour: pickers, legends, zoom, and printing.
"use strict";

const SHOWN = ".block:not([hidden]) .chart";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const chartOf = (element) => DATA.charts[element.dataset.chart];
const views = new Map(); // for each chart that is drawn, the stretch of x in view

function draw(element) {
  const block = element.closest(".block");
  const first = !views.has(element);
  if (first) views.set(element, recentView(chartOf(element)));
  const hidden = new Set(all('[data-mark][aria-pressed="false"]', block).map((entry) => entry.dataset.mark));
  const { data, layout, config } = figure(chartOf(element), hidden, views.get(element), element.clientWidth);
  Plotly.react(element, data, { ...layout, height: element.clientHeight }, config);
  for (const button of all("[data-zoom]", block)) {
    button.textContent = views.get(element) ? "Show all" : "Show recent";
  }
  if (first) element.on("plotly_relayout", () => followZoom(element));
}

function followZoom(element) {
  const { autorange, range } = element.layout.xaxis;
  views.set(element, autorange ? null : [...range]);
  draw(element);
}

function redraw() {
  for (const element of views.keys()) draw(element);
}

// One chart at a time, nearest first, so that the page answers while it fills in.
function drawRest() {
  const distance = (element) => Math.abs(element.getBoundingClientRect().top);
  const waiting = all(SHOWN).filter((element) => !views.has(element));
  if (!waiting.length) return;
  draw(waiting.sort((a, b) => distance(a) - distance(b))[0]);
  setTimeout(drawRest);
}

function pick() {
  const chosen = Object.fromEntries(all("[data-picker]").map((select) => [select.dataset.picker, +select.value]));
  for (const block of all("[data-when]")) {
    const wanted = Object.entries(JSON.parse(block.dataset.when));
    block.hidden = wanted.some(([key, choice]) => (chosen[key] ?? 0) !== choice);
  }
  for (const element of views.keys()) {
    if (element.offsetParent) continue;
    Plotly.purge(element);
    views.delete(element);
  }
  drawRest();
}

document.addEventListener("change", pick);

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const block = button.closest(".block");
  const element = block.querySelector(".chart");
  if ("more" in button.dataset) {
    for (const row of all("tr", block)) row.hidden = false;
    button.remove();
  } else if ("zoom" in button.dataset) {
    views.set(element, views.get(element) ? null : recentView(chartOf(element)));
    draw(element);
  } else {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    draw(element);
  }
});

drawRest();

let pageWidth = document.body.clientWidth;
addEventListener("resize", () => {
  if (pageWidth !== document.body.clientWidth) redraw();
  pageWidth = document.body.clientWidth;
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  all(SHOWN).forEach(draw);
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  redraw();
});
