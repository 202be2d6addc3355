// The page's behaviour: pickers, links to a series, legends, zoom, and printing.
"use strict";

const SHOWN = ".block:not([hidden]) .chart";
const views = new Map(); // for each chart that is drawn, the stretch of x in view
const pickers = all("[data-picker]");
const index = document.querySelector(".index");

function draw(element) {
  const [block, chart, first] = [element.closest(".block"), blockOf(element), !views.has(element)];
  if (first) views.set(element, recentView(chart));
  const hidden = new Set(all('[data-mark][aria-pressed="false"]', block).map((entry) => entry.dataset.mark));
  const { data, layout, config } = figure(chart, hidden, views.get(element), element.clientWidth);
  Plotly.react(element, data, { ...layout, height: element.clientHeight }, config);
  for (const button of all("[data-zoom]", block)) {
    button.hidden = !recentView(chart);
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

function showChosen() {
  const before = chosen.series;
  for (const select of pickers) chosen[select.dataset.picker] = select.selectedIndex;
  for (const name of all("[data-series]")) name.textContent = DATA.choices.series[chosen.series];
  for (const element of all(".block")) {
    const { when, needs, sources, lists } = blockOf(element);
    const isPicked = Object.entries(when).every(([key, choice]) => (chosen[key] ?? 0) === choice);
    element.hidden = !isPicked || (needs !== undefined && !valuesOf(needs).length);
    if (element.hidden) continue;
    if (sources) fillTable(element);
    const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
    if (lists) element.querySelector("ul").replaceChildren(...valuesOf(needs).map(item));
  }
  for (const section of all("section")) {
    section.hidden = !section.querySelector(".block:not([hidden])");
    document.querySelector(`.links [href="#${section.id}"]`).hidden = section.hidden;
  }
  for (const element of views.keys()) {
    if (element.offsetParent && before === chosen.series) continue;
    Plotly.purge(element);
    views.delete(element);
  }
  drawRest();
}

// The address names each choice, as in report.html#series=north&model=ets, so that it can be passed on.
function pick() {
  showChosen();
  const names = Object.entries(chosen).map(([key, choice]) => [key, DATA.choices[key][choice]]);
  history.replaceState(null, "", `#${new URLSearchParams(names)}`);
}

function followLink(hash) {
  const wanted = new URLSearchParams(hash.slice(1));
  let moves = false;
  for (const select of pickers) {
    const choice = DATA.choices[select.dataset.picker].indexOf(wanted.get(select.dataset.picker));
    moves ||= choice >= 0 && choice !== chosen[select.dataset.picker];
    if (choice >= 0) select.selectedIndex = choice;
  }
  const isAbsent = Boolean(index) && wanted.has("series") && !DATA.choices.series.includes(wanted.get("series"));
  tell(isAbsent ? `This page has no series “${wanted.get("series")}”.` : "");
  showChosen();
  return moves;
}

function tell(message) {
  document.querySelector("[role=status]").textContent = message;
}

const scrollToSeries = () => document.querySelector("#series ~ section:not([hidden])")?.scrollIntoView();

function openSeries(link) {
  followLink(link.hash);
  pick();
  scrollToSeries();
}

function findSeries({ target, key }) {
  const found = search(index, target.value);
  tell(target.value ? `${found.length.toLocaleString("en-US")} series found.` : "");
  if (key === "Enter" && found.length) openSeries(found[0].querySelector("a"));
  else index.closest("section").scrollIntoView();
}

function press(event) {
  const link = event.target.closest("td a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    openSeries(link);
  }
  const heading = event.target.closest(".index th");
  if (heading) return sortBy(heading);
  const button = event.target.closest("button");
  if (!button) return;
  const block = button.closest(".block");
  const element = block.querySelector(".chart");
  if ("more" in button.dataset) {
    block.dataset.unfolded = "";
    fold(block);
  } else if ("zoom" in button.dataset) {
    views.set(element, views.get(element) ? null : recentView(blockOf(element)));
    draw(element);
  } else {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    draw(element);
  }
}

function start() {
  const followAddress = () => followLink(location.hash) && scrollToSeries();
  followAddress();
  addEventListener("hashchange", followAddress);
  document.addEventListener("click", press);
  for (const select of pickers) select.addEventListener("change", pick);
  for (const box of all("[type=search]")) {
    box.addEventListener("input", findSeries);
    box.addEventListener("keydown", (event) => event.key === "Enter" && findSeries(event));
    if (box.value) findSeries({ target: box }); // typed while the page was loading
  }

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
}

unpacked.then(start);
