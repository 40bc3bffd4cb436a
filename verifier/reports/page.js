"use strict";
// Text from the IR reaches the page only as text nodes, never as markup.

const CONTEXT_ROWS = 3;
const blobs = JSON.parse(document.getElementById("blobs").textContent);

async function unpack(number) {
  const bytes = Uint8Array.from(atob(blobs[number]), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function side(line, marks, file, name, change, remark) {
  if (!line) return make("div", `side ${name} empty`);
  const [number, text] = line;
  const code = make("code", "", text);
  if (number in marks) {
    const [part, label] = marks[number];
    if (part) code.replaceChildren(...underlined(text, part));
    if (label) code.append(make("em", "", label));
  }
  if (remark) code.append(make("small", "", remark));
  const classes = ["side", name, change, number in marks && "marked"].filter(Boolean);
  const element = make("div", classes.join(" "), make("i", "", number), code);
  if (number in marks) element.dataset.line = `${file}:${number}`;
  return element;
}

// As a whole word if possible: %1 is not the start of %12.
function underlined(text, part) {
  let at = text.indexOf(part);
  while (at >= 0 && /[\w$]/.test(text[at + part.length] ?? "")) at = text.indexOf(part, at + 1);
  if (at < 0) at = text.indexOf(part);
  return at < 0 ? [text] : [text.slice(0, at), make("mark", "", part), text.slice(at + part.length)];
}

// A row is [before, after, the kind of change, a remark], or the number of rows that were cut.
async function showSnapshots(panel) {
  const rows = await unpack(panel.dataset.rows);
  const marks = JSON.parse(panel.dataset.marks);
  const files = JSON.parse(panel.dataset.files);
  const isPair = panel.classList.contains("pair");
  const isCut = (row) => typeof row === "number";
  const draw = (row) => {
    if (isCut(row)) return make("div", "row cut", `${row} lines are cut here; the input has them`);
    const [before, after, change, remark] = row;
    return make(
      "div",
      change ? `row changed ${change}` : "row",
      isPair ? side(before, marks[0], files[0], "before", change && "removed") : "",
      side(after, marks[1], files[1], "after", change && "added", remark),
    );
  };
  const notable = rows.map((row) => Boolean(row[2]) || marks.some((lines, at) => row[at]?.[0] in lines));
  const isShown = (at) =>
    isCut(rows[at]) || notable.slice(Math.max(at - CONTEXT_ROWS, 0), at + CONTEXT_ROWS + 1).includes(true);

  const list = make("div", "rows");
  list.tabIndex = 0;
  for (let at = 0; at < rows.length; ) {
    const start = at++;
    while (!isShown(start) && at < rows.length && !isShown(at)) at++;
    const run = rows.slice(start, at);
    if (run.length <= CONTEXT_ROWS) {
      list.append(...run.map(draw));
    } else {
      const fold = make("div", "row", make("button", "", `show ${run.length} more lines`));
      fold.onclick = () => {
        fold.replaceWith(...run.map(draw));
        list.focus({ preventScroll: true });
      };
      list.append(fold);
    }
  }
  panel.append(list);
  if (isPair) panel.append(changeKey(list));
  const wanted = [...panel.closest("details").querySelectorAll(".excerpt button")].map((b) => lineIn(list, b));
  const target = [...wanted, list.querySelector(".computation"), list.querySelector(".changed")].find(Boolean);
  if (target) centre(target);
}

const lineIn = (parent, button) =>
  [...parent.querySelectorAll(".marked")].find((line) => line.dataset.line === button.dataset.line);

function centre(line) {
  const list = line.closest(".rows");
  list.scrollTop = line.offsetTop - list.clientHeight / 3;
}

function visit(line) {
  centre(line);
  line.tabIndex = -1;
  line.focus();
}

// Says what the tints mean, and steps through the rows that compute something else.
function changeKey(list) {
  const rows = [...list.querySelectorAll(".computation")];
  const next = make("button", "", `next of ${rows.length}`);
  let at = -1;
  next.onclick = () => centre(rows[(at = (at + 1) % rows.length)]);
  return make(
    "p",
    "key",
    make("span", "computation", "computes something else"),
    rows.length ? next : "none",
    make("span", "placement", "only an encoding, or a pure op moved or cloned"),
  );
}

const drawings = new Map();

// Draws an open finding, once.
function fill(card) {
  if (card.open && !drawings.has(card)) {
    const parts = [
      ...[...card.querySelectorAll("figure")].map(showGrid),
      ...[...card.querySelectorAll(".snapshots")].map(showSnapshots),
    ];
    drawings.set(card, Promise.all(parts).then(() => (card.dataset.state = "drawn")));
  }
  return drawings.get(card);
}

for (const card of document.querySelectorAll("details")) {
  card.ontoggle = () => fill(card);
  for (const button of card.querySelectorAll(".excerpt button"))
    button.onclick = () => fill(card).then(() => visit(lineIn(card, button)));
  fill(card);
}
