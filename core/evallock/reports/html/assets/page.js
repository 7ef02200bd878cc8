"use strict";

const byId = (id) => document.getElementById(id);
const grid = byId("grid");
const dialog = byId("sample");
const rows = [...grid.querySelectorAll(".row")];
const buttonsOf = (row) => [...row.querySelectorAll("button")];

let shownRows = rows;
let current; // The grid's one tab stop.
let details; // Parsed on first use: in a large run, it is most of the page.

function select(button) {
  if (!button) return;
  if (current) current.tabIndex = -1;
  current = button;
  current.tabIndex = 0;
}

function neighbour(down, across) {
  const row = current.closest(".row");
  const clamp = (list, index) => list[Math.max(0, Math.min(index, list.length - 1))];
  const target = clamp(shownRows, shownRows.indexOf(row) + down);
  return clamp(buttonsOf(target), buttonsOf(row).indexOf(current) + across);
}

// Replies are other people's text, so they only ever become text nodes.
function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function section([heading, text, form]) {
  if (form === "folded") {
    const folded = document.createElement("details");
    folded.append(element("summary", heading), element("pre", text));
    return [folded];
  }
  const body = element(form === "code" ? "pre" : "p", text);
  return heading ? [element("h3", heading), body] : [body];
}

function show(button) {
  select(button);
  details ??= JSON.parse(byId("details").textContent);
  const row = button.closest(".row");
  const side = [...row.children].indexOf(button.parentElement);
  const run = grid.querySelector(".heading").children[side].title;
  byId("sample-place").textContent = `${row.querySelector("b").textContent} · ${run}`;
  byId("sample-title").textContent = button.title;
  const meaning = element("p", byId(`meaning-${button.className}`).textContent);
  const columns = [document.createElement("div")];
  columns[0].append(meaning);
  for (const part of details.samples[button.value].map((index) => details.sections[index])) {
    if (part[2] === "column") columns.push(document.createElement("div"));
    columns.at(-1).append(...section(part));
  }
  byId("sample-body").replaceChildren(...columns);
  byId("sample-body").scrollTop = 0;
  if (!dialog.open) dialog.showModal();
  if (!dialog.contains(document.activeElement)) byId("sample-body").focus();
}

function step(by) {
  const buttons = buttonsOf(current.closest(".row"));
  const nextRow = shownRows[shownRows.indexOf(current.closest(".row")) + by];
  const next = buttons[buttons.indexOf(current) + by];
  show(next ?? (nextRow ? buttonsOf(nextRow).at(by > 0 ? 0 : -1) : current));
}

function filter() {
  const wanted = byId("search").value.trim().toLowerCase();
  const kind = byId("show").value;
  for (const row of rows) {
    const name = row.querySelector("b").textContent.toLowerCase();
    row.hidden = !(row.classList.contains(kind) && name.includes(wanted));
  }
  for (const group of grid.querySelectorAll(".group")) {
    group.hidden = !group.querySelector(".row:not([hidden])");
  }
  shownRows = rows.filter((row) => !row.hidden);
  const shown = shownRows.length < rows.length ? `${shownRows.length} of ${rows.length} shown` : "";
  byId("count").textContent = shown;
  select(shownRows[0]?.querySelector("button"));
}

const MOVES = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-20, 0],
  PageDown: [20, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};
const isPlain = (event) => !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey);

grid.addEventListener("keydown", (event) => {
  if (!isPlain(event) || !(event.key in MOVES)) return;
  event.preventDefault();
  select(neighbour(...MOVES[event.key]));
  current.focus();
});
grid.addEventListener("click", (event) => {
  if (event.target.matches("button")) show(event.target);
});
dialog.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!isPlain(event)) return;
  if (by) {
    event.preventDefault();
    step(by);
  } else if (event.key in MOVES && event.target.matches("button")) {
    byId("sample-body").focus(); // So that the key scrolls the sample.
  }
});
dialog.addEventListener("close", () => current.focus());
byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("close").addEventListener("click", () => dialog.close());
byId("search").addEventListener("input", filter);
byId("show").addEventListener("change", filter);
// After Back or a reload, the browser fills the controls in again without an event.
window.addEventListener("pageshow", () => setTimeout(filter));

select(grid.querySelector("button"));
