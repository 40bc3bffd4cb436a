
// Grids are drawn on a canvas: a 128x128 tile would be 16,384 elements.
const theme = matchMedia("(prefers-color-scheme: dark)");
const LETTER_WIDTH = 6.2;
const RULER_HEIGHT = 14;
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const within = (value, count) => Math.max(0, Math.min(count - 1, value));

async function showGrid(figure) {
  const grid = await unpack(figure.dataset.grid);
  figure.append(make("figcaption", "", grid.title));
  if (!grid.rows[0]?.length) return;
  const canvas = make("canvas", "");
  const readout = make("p", "readout");
  const [rows, columns] = [grid.rows.length, grid.rows[0].length];
  const [top, left] = grid.origin;
  const extent = `rows ${top} to ${top + rows - 1}, columns ${left} to ${left + columns - 1}`;
  Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: `${grid.title}, ${extent}` });
  readout.ariaLive = "polite";
  figure.append(canvas, readout, make("small", "", extent), make("small", "", grid.legend));

  const textWidth = (text) => String(text).length * LETTER_WIDTH + 4;
  const margin = Math.ceil(textWidth(top + rows - 1));
  const widest = Math.max(...grid.rows.map((row) => Math.max(...row.map(([text]) => textWidth(text)))));
  const room = Math.floor((figure.clientWidth - margin) / columns);
  const labelled = room >= widest && rows <= 32;
  const square = Math.max(2, Math.min(room, 16, Math.floor(Math.max(256 / rows, 4))));
  const [width, height] = labelled ? [Math.min(room, Math.ceil(widest) + 12), 18] : [square, square];
  const [fullWidth, fullHeight] = [margin + columns * width, RULER_HEIGHT + rows * height];
  const scale = Math.ceil(devicePixelRatio);
  Object.assign(canvas, { width: fullWidth * scale, height: fullHeight * scale });
  canvas.style.width = `${fullWidth}px`;

  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.scale(scale, scale);
  pen.translate(margin, RULER_HEIGHT);
  const colour = (name) => getComputedStyle(figure).getPropertyValue(name);
  let picture;
  let cursor = grid.marked ?? [0, 0];

  function describe([y, x]) {
    const [text, , detail] = grid.rows[y][x];
    return detail.startsWith("[") ? detail : `[${top + y}, ${left + x}]: ${detail || text}`;
  }

  function paint() {
    const [light, ink, gap] = [colour("--tone-light"), colour("--ink"), height > 5 ? 1 : 0];
    Object.assign(pen, { font: "10px monospace", textAlign: "center", textBaseline: "middle" });
    pen.clearRect(-margin, -RULER_HEIGHT, fullWidth, fullHeight);
    grid.rows.forEach((row, y) =>
      row.forEach(([text, tone], x) => {
        // Steps of the golden angle keep neighbouring owners apart.
        pen.fillStyle = `hsl(${(210 + tone * 137.5) % 360} 55% ${light})`;
        pen.fillRect(x * width, y * height, width - gap, height - gap);
        pen.fillStyle = ink;
        if (labelled) pen.fillText(text, (x + 0.5) * width, (y + 0.5) * height);
      }),
    );
    paintRulers();
    if (grid.marked) outline(grid.marked, colour("--red"), 3);
    picture = pen.getImageData(0, 0, canvas.width, canvas.height);
    point(null);
  }

  // Every row and column has its number, or every second, fourth and so on, as room allows.
  function paintRulers() {
    const every = (needed, size) => 2 ** Math.max(0, Math.ceil(Math.log2(needed / size)));
    const across = every(textWidth(left + columns - 1), width);
    Object.assign(pen, { fillStyle: colour("--faint"), textAlign: across > 1 ? "left" : "center" });
    for (let x = 0; x < columns; x += across)
      pen.fillText(left + x, (x + (across > 1 ? 0 : 0.5)) * width, -RULER_HEIGHT / 2);
    pen.textAlign = "right";
    for (let y = 0; y < rows; y += every(12, height)) pen.fillText(top + y, -3, (y + 0.5) * height);
  }

  function outline([y, x], strokeStyle, lineWidth) {
    Object.assign(pen, { strokeStyle, lineWidth });
    pen.strokeRect(x * width, y * height, width, height);
  }

  function point(cell) {
    pen.putImageData(picture, 0, 0);
    if (cell) outline((cursor = cell), colour("--ink"), 1.5);
    const resting = grid.marked ? `witness ${describe(grid.marked)}` : "Point at an element.";
    readout.textContent = cell ? describe(cell) : resting;
  }

  canvas.onpointermove = canvas.onpointerdown = ({ clientX, clientY }) => {
    const box = canvas.getBoundingClientRect();
    const [y, x] = [clientY - box.y, clientX - box.x].map((offset) => (offset * fullWidth) / box.width);
    const cell = [(y - RULER_HEIGHT) / height, (x - margin) / width].map(Math.floor);
    point([within(cell[0], rows), within(cell[1], columns)]);
  };
  canvas.onkeydown = (event) => {
    const step = STEPS[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    point([within(cursor[0] + step[0], rows), within(cursor[1] + step[1], columns)]);
  };
  canvas.onfocus = () => point(cursor);
  canvas.onblur = () => point(null);
  canvas.onpointerleave = () => document.activeElement === canvas || point(null);
  theme.addEventListener("change", paint);
  paint();
}
