// Fills tables with the chosen series' rows, and folds, sorts and searches them.
"use strict";

const BLANK = "–";
const FEW_MORE = 3; // rows that are not worth a button

// As text.number has it.
function spelled(value, like) {
  const size = Math.abs(like || value);
  if (size === 0) return "0";
  if (size < 1e-4 || Math.max(size, Math.abs(value)) >= 1e13) return value.toExponential(3);
  const decimals = Math.max(3 - Math.floor(Math.log10(size)), 0);
  const style = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en-US", { ...style, signDisplay: "negative", roundingMode: "halfEven" });
}

function cellTexts(source) {
  if (!source.values) return valuesOf(source);
  const like = typeof source.like === "object" ? valuesOf(source.like)[0] : source.like;
  const sign = (value) => (source.signed && value > 0 ? "+" : "");
  const spell = (value) => (value === null ? BLANK : sign(value) + spelled(value, like) + (source.unit ?? ""));
  const upper = valuesOf(source.upper);
  return valuesOf(source.values).map((value, row) => spell(value) + (source.upper ? ` to ${spell(upper[row])}` : ""));
}

function fillTable(element) {
  const [columns, headings] = [blockOf(element).sources.map(cellTexts), all("th", element)];
  const body = element.querySelector("tbody");
  body.replaceChildren();
  columns[0].forEach((_, row) => {
    const line = body.insertRow();
    columns.forEach((texts, column) => {
      const className = `${headings[column].className} ${texts[row].length > 28 ? "long" : ""}`;
      Object.assign(line.insertCell(), { textContent: texts[row], className });
    });
  });
  fold(element);
}

// Shows the first rows that the search has left, or all of them once the button was pressed.
function fold(element) {
  const rows = all("tbody tr", element);
  const found = rows.filter((row) => !row.dataset.unmatched);
  const [button, first] = [element.querySelector("[data-more]"), blockOf(element).first_rows];
  button.hidden = "unfolded" in element.dataset || found.length <= first + FEW_MORE;
  button.textContent = `Show all ${found.length.toLocaleString("en-US")} rows`;
  button.classList.toggle("on-paper", found.length > 36);
  const shown = new Set(button.hidden ? found : found.slice(0, first));
  for (const row of rows) row.hidden = !shown.has(row);
}

function sortBy(heading) {
  const [element, isText] = [heading.closest(".block"), heading.classList.contains("text")];
  const ascends = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  for (const other of all("th", element)) other.ariaSort = null;
  heading.ariaSort = ascends ? "ascending" : "descending";
  const { compare } = new Intl.Collator("en", { numeric: true });
  const keyed = all("tbody tr", element).map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, isBlank: text === BLANK, key: isText ? text : parseFloat(text.replaceAll(",", "")) };
  });
  const order = (a, b) => (isText ? compare(a, b) : a - b) * (ascends ? 1 : -1);
  keyed.sort((a, b) => a.isBlank - b.isBlank || order(a.key, b.key));
  element.querySelector("tbody").append(...keyed.map(({ row }) => row));
  fold(element);
}

// Each word must be part of a name, an id or a state; `store=7` asks for that id exactly. Gives the rows found.
function search(element, query) {
  const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
  const textsOf = (row) => all(".text", row).map((cell) => folded(cell.textContent));
  const [headings, words] = [textsOf(element.querySelector("thead")), folded(query).split(/\s+/)];
  const fits = (texts) => (word) =>
    texts.some((text, column) => text.includes(word) || `${headings[column]}=${text}` === word);
  const [named, exact, partial] = [[], [], []];
  for (const row of all("tbody tr", element)) {
    const texts = textsOf(row);
    const isFound = fits(texts)(folded(query)) || words.every(fits(texts));
    row.dataset.unmatched = isFound ? "" : "yes";
    const isExact = words.every((word) => texts.includes(word));
    if (isFound) (texts[0] === folded(query) ? named : isExact ? exact : partial).push(row);
  }
  element.querySelector("tbody").prepend(...named, ...exact);
  fold(element);
  return [...named, ...exact, ...partial];
}
