"use strict";
// Text from the IR reaches the page only as text nodes, never as markup.

const CONTEXT_ROWS = 3;
const blobs = JSON.parse(document.getElementById("blobs").textContent);
const theme = matchMedia("(prefers-color-scheme: dark)");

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

// Grids are drawn on a canvas: a 128x128 tile would be 16,384 elements.
async function showGrid(figure) {
  const grid = await unpack(figure.dataset.grid);
  figure.append(make("figcaption", "", grid.title));
  if (!grid.rows[0]?.length) return;
  const canvas = make("canvas", "");
  const readout = make("p", "readout");
  const [rows, columns] = [grid.rows.length, grid.rows[0].length];
  const [top, left] = grid.origin;
  const extent = `rows ${top} to ${top + rows - 1}, columns ${left} to ${left + columns - 1}`;
  figure.append(canvas, readout, make("small", "", extent), make("small", "", grid.legend));
  const longest = Math.max(...grid.rows.map((row) => Math.max(...row.map(([text]) => text.length))));
  const room = Math.floor(figure.clientWidth / columns);
  const labelled = room >= longest * 6.2 + 4 && rows <= 32;
  const square = Math.max(2, Math.min(room, 16, Math.floor(Math.max(256 / rows, 4))));
  const [width, height] = labelled ? [Math.min(room, longest * 7 + 14), 18] : [square, square];
  const scale = Math.ceil(devicePixelRatio);
  Object.assign(canvas, { width: columns * width * scale, height: rows * height * scale });
  canvas.style.width = `${columns * width}px`;

  const describe = ([y, x]) => grid.rows[y][x][2] || `[${top + y}, ${left + x}]: ${grid.rows[y][x][0]}`;
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.scale(scale, scale);
  const colour = (name) => getComputedStyle(figure).getPropertyValue(name);
  let picture;

  function paint() {
    const [light, ink, gap] = [colour("--tone-light"), colour("--ink"), height > 5 ? 1 : 0];
    Object.assign(pen, { font: "10px monospace", textAlign: "center", textBaseline: "middle" });
    pen.clearRect(0, 0, canvas.width, canvas.height);
    grid.rows.forEach((row, y) =>
      row.forEach(([text, tone], x) => {
        // Steps of the golden angle keep neighbouring owners apart.
        pen.fillStyle = `hsl(${(210 + tone * 137.5) % 360} 55% ${light})`;
        pen.fillRect(x * width, y * height, width - gap, height - gap);
        pen.fillStyle = ink;
        if (labelled) pen.fillText(text, (x + 0.5) * width, (y + 0.5) * height);
      }),
    );
    if (grid.marked) outline(grid.marked, colour("--red"), 3);
    picture = pen.getImageData(0, 0, canvas.width, canvas.height);
    point(null);
  }

  function outline([y, x], strokeStyle, lineWidth) {
    Object.assign(pen, { strokeStyle, lineWidth });
    pen.strokeRect(x * width, y * height, width, height);
  }

  function point(cell) {
    pen.putImageData(picture, 0, 0);
    if (cell) outline(cell, colour("--ink"), 1.5);
    const resting = grid.marked ? `witness ${describe(grid.marked)}` : "Point at an element.";
    readout.textContent = cell ? describe(cell) : resting;
  }

  const index = (offset, size, count) =>
    Math.max(0, Math.min(count - 1, Math.floor((offset / size) * count)));
  canvas.onpointermove = ({ clientX, clientY }) => {
    const box = canvas.getBoundingClientRect();
    point([index(clientY - box.y, box.height, rows), index(clientX - box.x, box.width, columns)]);
  };
  canvas.onpointerleave = () => point(null);
  theme.addEventListener("change", paint);
  paint();
}

function side(line, marks, change) {
  if (!line) return make("div", "side");
  const [number, text] = line;
  const code = make("code", "", text);
  if (number in marks) {
    const [part, label] = marks[number];
    if (part) code.replaceChildren(...underlined(text, part));
    if (label) code.append(make("em", "", label));
  }
  return make("div", `side ${number in marks ? "marked" : change}`, make("i", "", number), code);
}

// As a whole word if possible: %1 is not the start of %12.
function underlined(text, part) {
  let at = text.indexOf(part);
  while (at >= 0 && /[\w$]/.test(text[at + part.length] ?? "")) at = text.indexOf(part, at + 1);
  if (at < 0) at = text.indexOf(part);
  return at < 0 ? [text] : [text.slice(0, at), make("mark", "", part), text.slice(at + part.length)];
}

async function showSnapshots(panel) {
  const rows = await unpack(panel.dataset.rows);
  const marks = JSON.parse(panel.dataset.marks);
  const first = panel.classList.contains("pair") ? 0 : 1;
  const draw = (row) => {
    const sides = ["removed", "added"].map((change, at) => side(row[at], marks[at], row[2] ? change : ""));
    return make("div", "row", ...sides.slice(first));
  };
  const notable = rows.map((row) => row[2] || marks.some((lines, at) => row[at]?.[0] in lines));
  const isShown = (at) =>
    notable.slice(Math.max(at - CONTEXT_ROWS, 0), at + CONTEXT_ROWS + 1).includes(true);

  const list = make("div", "rows");
  for (let at = 0; at < rows.length; ) {
    const start = at++;
    while (!isShown(start) && at < rows.length && !isShown(at)) at++;
    const run = rows.slice(start, at);
    if (run.length <= CONTEXT_ROWS) {
      list.append(...run.map(draw));
    } else {
      const fold = make("div", "row", make("button", "", `show ${run.length} more lines`));
      fold.onclick = () => fold.replaceWith(...run.map(draw));
      list.append(fold);
    }
  }
  panel.append(list);
  const target = list.querySelector(".marked:last-child") ?? list.querySelector(".marked");
  if (target) list.scrollTop = target.offsetTop - list.clientHeight / 2;
}

async function fill(card) {
  if (!card.open || card.dataset.state) return;
  card.dataset.state = "drawing";
  await Promise.all([
    ...[...card.querySelectorAll("figure")].map(showGrid),
    ...[...card.querySelectorAll(".snapshots")].map(showSnapshots),
  ]);
  card.dataset.state = "drawn";
}

function openLinked(hash) {
  const card = document.getElementById(hash.slice(1));
  if (card) card.open = true;
}

for (const card of document.querySelectorAll("details")) {
  card.ontoggle = () => fill(card);
  fill(card);
}
const timeline = document.getElementById("timeline");
timeline?.addEventListener("pointerover", ({ target }) => {
  if (target.matches("a.run")) timeline.querySelector(".readout").textContent = target.title;
});
timeline?.addEventListener("click", ({ target }) => openLinked(target.hash ?? ""));
openLinked(location.hash);
