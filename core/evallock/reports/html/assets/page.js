"use strict";

const byId = (id) => document.getElementById(id);
const grid = byId("grid");
const dialog = byId("sample");
const rows = [...grid.querySelectorAll(".row")];
const runs = [...grid.querySelectorAll(".heading [title]")];
const buttonsOf = (row) => [...row.querySelectorAll("button")];
const sidesOf = (row) => [...row.children].slice(1);
const sideOf = (button) => sidesOf(button.closest(".row")).indexOf(button.parentElement);
const repeatOf = (button) => button.title.slice(`${button.className}, repeat `.length);

let shownRows = rows;
let current; // The grid's one tab stop.
let chosenRival; // The run that the reader wants beside a sample, or -1 for none.
let parsed; // On first use: in a large run, it is most of the page.
const details = () => (parsed ??= JSON.parse(byId("details").textContent));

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
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

const DIFF_START = /^(@@|--- \S|diff --git |\*\*\* (Begin|Add|Update|Delete) |```\s*(diff|patch))/;
const DIFF_HEADER = /^(@@|--- |\+\+\+ |diff --git |index |\*\*\* )/;
const DIFF_LINE = /^([-+ \\]|\s*$|(new|deleted) file )/;
const MARKERS = [[/^<{5,9} SEARCH/, "removed"], [/^={5,9}\s*$/, "added"], [/^>{5,9} REPLACE/, ""]];

// Only inside a diff or a search-and-replace block does a sign mean an edit. Elsewhere it is a list.
function lineKinds(lines) {
  let inDiff = false;
  let block = "";
  return lines.map((line) => {
    const marker = MARKERS.find(([pattern], n) => pattern.test(line) && (n === 0 || block));
    if (marker) {
      block = marker[1];
      return "place";
    }
    if (block) return block;
    const goesOn = inDiff && (DIFF_LINE.test(line) || DIFF_HEADER.test(line));
    inDiff = goesOn || DIFF_START.test(line);
    if (!inDiff) return "";
    return DIFF_HEADER.test(line) ? "place" : ({ "+": "added", "-": "removed" }[line[0]] ?? "");
  });
}

function code(text) {
  const pre = element("pre");
  const lines = text.split(/(?<=\n)/);
  lineKinds(lines).forEach((kind, n) => pre.append(kind ? element("span", lines[n], kind) : lines[n]));
  pre.normalize();
  return pre;
}

function section([heading, text, form, trouble]) {
  if (form === "folded") {
    const folded = element("details", "", trouble && "trouble");
    const summary = element("summary", heading);
    if (trouble) summary.prepend(element("strong", trouble, "tag"), " ");
    folded.append(summary, code(text));
    return [folded];
  }
  if (form === "prose") {
    const line = element("p", text);
    line.prepend(element("b", `${heading}: `));
    return [line];
  }
  const body = form === "steps" ? element("p", text) : code(text);
  return heading ? [element("h3", heading), body] : [body];
}

// Its parts line up with those of the pane beside it.
function pane(button, onChoice) {
  const [head, results, reply, steps] = ["head", "results", "reply", "steps"].map((name) => element("div", "", name));
  if (onChoice) head.append(...paneHead(button, onChoice));
  results.append(element("p", byId(`meaning-${button.className}`).textContent));
  let part = results;
  for (const each of details().samples[button.value].map((index) => details().sections[index])) {
    part = { reply, steps }[each[2]] ?? part;
    part.append(...section(each));
  }
  const whole = element("div", "", button === current ? "pane own" : "pane");
  whole.append(head, results, reply, steps);
  return whole;
}

function paneHead(button, onChoice) {
  const samples = buttonsOf(button.parentElement).map((each) => {
    const choice = element("button", each.textContent, `cell ${each.className}`);
    Object.assign(choice, { title: each.title, ariaLabel: each.title, ariaPressed: each === button });
    choice.addEventListener("click", () => onChoice(each));
    return choice;
  });
  const { textContent: role, title: id } = runs[sideOf(button)];
  const name = role.length === 1 && role !== id ? `${role}: ${id}` : role;
  return [element("h3", `${name} · ${button.title}`), ...samples];
}

// A ranking's runs stand beside its first, and any other beside the one before it.
function rivalOf(button) {
  const own = sideOf(button);
  const sides = sidesOf(button.closest(".row"));
  const others = [...runs.keys()].filter((n) => n !== own && sides[n].querySelector("button"));
  const usual = grid.dataset.kind === "ranking" ? 0 : own - 1;
  const side = [chosenRival, usual, others[0]].find((n) => others.includes(n));
  const options = others.map((n) => new Option(`Beside ${runs[n].textContent}`, n));
  byId("beside").replaceChildren(...options, new Option("By itself", -1));
  byId("beside").value = chosenRival === -1 ? -1 : (side ?? -1);
  if (chosenRival === -1 || side === undefined) return undefined;
  const samples = buttonsOf(sides[side]);
  return samples.find((each) => repeatOf(each) === repeatOf(button)) ?? samples[0];
}

function show(button, rival = rivalOf(button)) {
  select(button);
  const name = button.closest(".row").querySelector("b").textContent;
  byId("sample-place").textContent = `${name} · ${runs[sideOf(button)].title}`;
  byId("sample-title").textContent = button.title;
  byId("sample-link").href = linkTo(button);
  setAddress(linkTo(button));
  const panes = [pane(button, rival && ((other) => show(other, rival)))];
  if (rival) panes.push(pane(rival, (other) => show(button, other)));
  if (rival && sideOf(rival) < sideOf(button)) panes.reverse();
  byId("sample-body").replaceChildren(...panes);
  byId("sample-body").scrollTop = 0;
  const hadFocus = dialog.open && dialog.contains(document.activeElement);
  if (!dialog.open) dialog.showModal();
  if (!hadFocus) byId("sample-body").focus();
}

function linkTo(button) {
  const [run, sample] = [runs[sideOf(button)].dataset.link, repeatOf(button)].map(encodeURIComponent);
  return `#${button.closest(".row").id}&run=${run}&sample=${sample}`;
}

function setAddress(link) {
  try {
    history.replaceState(null, "", link);
  } catch {
    // A page inside another program may have no address of its own.
  }
}

function follow() {
  const row = byId(location.hash.slice(1).split("&")[0]);
  if (!rows.includes(row)) return;
  if (row.hidden) {
    byId("search").value = "";
    byId("show").value = "row";
    filter();
  }
  row.scrollIntoView({ block: "center" });
  const sample = buttonsOf(row).find((button) => linkTo(button) === location.hash);
  select(sample ?? buttonsOf(row)[0]);
  if (sample) show(sample);
  else dialog.close();
}

function step(by) {
  const buttons = buttonsOf(current.closest(".row"));
  const nextRow = shownRows[shownRows.indexOf(current.closest(".row")) + by];
  const next = buttons[buttons.indexOf(current) + by];
  show(next ?? (nextRow ? buttonsOf(nextRow).at(by > 0 ? 0 : -1) : current));
}

// Where only the task has the words, its line shows them.
function matches(row, wanted) {
  const line = row.querySelector(".task");
  if (line) line.textContent = line.dataset.start ??= line.textContent;
  if (row.querySelector("b").textContent.toLowerCase().includes(wanted)) return true;
  const task = details().sections[row.dataset.task][1].replace(/\s+/g, " ");
  const at = task.toLowerCase().indexOf(wanted);
  if (at < 0) return false;
  const [from, end] = [Math.max(at - 12, 0), at + wanted.length];
  const before = (from ? "…" : "") + task.slice(from, at);
  line.replaceChildren(before, element("mark", task.slice(at, end)), task.slice(end, end + 120));
  return true;
}

function filter() {
  const wanted = byId("search").value.trim().toLowerCase().replace(/\s+/g, " ");
  const kind = byId("show").value;
  for (const row of rows) row.hidden = !(row.classList.contains(kind) && matches(row, wanted));
  for (const group of grid.querySelectorAll(".group")) {
    group.hidden = !group.querySelector(".row:not([hidden])");
  }
  shownRows = rows.filter((row) => !row.hidden);
  const shown = shownRows.length < rows.length ? `${shownRows.length} of ${rows.length} shown` : "";
  byId("count").textContent = shown;
  if (!dialog.open) select(shownRows[0]?.querySelector("button"));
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
  if (!isPlain(event) || event.target.matches("select")) return;
  if (by) {
    event.preventDefault();
    step(by);
  } else if (event.key in MOVES && event.target.matches("button")) {
    byId("sample-body").focus(); // So that the key scrolls the sample.
  }
});
dialog.addEventListener("close", () => {
  setAddress(`#${current.closest(".row").id}`);
  current.focus();
});
byId("beside").addEventListener("change", (event) => {
  chosenRival = Number(event.target.value);
  show(current);
});
window.addEventListener("hashchange", follow);
byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("close").addEventListener("click", () => dialog.close());
byId("search").addEventListener("input", filter);
byId("show").addEventListener("change", filter);
// After Back or a reload, the browser fills the controls in again without an event.
window.addEventListener("pageshow", () => setTimeout(() => (filter(), follow())));

select(grid.querySelector("button"));
