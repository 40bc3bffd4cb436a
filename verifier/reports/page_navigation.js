
// The filter. Strips, their cells, findings and uncovered runs say what they are in data-*.
const filter = document.getElementById("filter");
const CHOICES = ["kernel", "pass", "verdict"];
const strips = [...document.querySelectorAll(".strip")];
const cards = [...document.querySelectorAll("details")];
const items = [...cards, ...document.querySelectorAll("#uncovered li")];
const cellsOf = (strip) => [...strip.querySelectorAll(".run")];

for (const name of CHOICES) {
  const values = [...document.querySelectorAll(`[data-${name}]`)].map((item) => item.dataset[name]);
  const options = [...new Set(values)].sort().map((value) => new Option(value, value));
  filter.elements[name].append(new Option("all", ""), ...options);
}
filter.hidden = strips.length + items.length < 2;

function applyFilter() {
  const wanted = Object.fromEntries(new FormData(filter));
  const has = (item, ...names) => names.every((name) => !wanted[name] || item.dataset[name] === wanted[name]);
  const isInFile = (item) => (item.dataset.file ?? "").includes(wanted.file);
  for (const item of items) item.hidden = !(has(item, ...CHOICES) && isInFile(item));
  for (const strip of strips) {
    const dimmed = cellsOf(strip).map((cell) => cell.classList.toggle("dimmed", !has(cell, "pass", "verdict")));
    strip.hidden = !(has(strip, "kernel") && isInFile(strip) && dimmed.includes(false));
  }
  for (const section of document.querySelectorAll(".listing"))
    section.hidden = !section.querySelector(":is(details, li):not([hidden])");
  const share = (all, noun) => `${all.filter((item) => !item.hidden).length} of ${all.length} ${noun}`;
  const isNarrowed = Object.values(wanted).some(Boolean);
  filter.querySelector("output").textContent = isNarrowed
    ? `${share(strips, "compiles")}, ${share(cards, "findings")}`
    : "";
}

function showAll() {
  for (const name of [...CHOICES, "file"]) filter.elements[name].value = "";
  applyFilter();
}

filter.oninput = applyFilter;
filter.onreset = showAll;
filter.onsubmit = (event) => event.preventDefault();

// A link opens its target, even one that is filtered out or that the address names already.
async function follow(hash) {
  const target = items.find((item) => `#${item.id}` === hash);
  if (!target) return;
  if (target.hidden) showAll();
  if (target.matches("details")) target.open = true;
  // What is drawn above the target moves it.
  await Promise.all(cards.map(fill));
  target.scrollIntoView();
  (target.querySelector("summary") ?? target).focus({ preventScroll: true });
}

addEventListener("hashchange", () => follow(location.hash));
addEventListener("click", ({ target }) => target.hash === location.hash && follow(target.hash));
follow(location.hash);

// The timeline is one stop for Tab. The arrow keys move along a strip and between strips.
const timeline = document.getElementById("timeline");
let tabStop;

function makeTabStop(cell) {
  if (tabStop) tabStop.tabIndex = -1;
  (tabStop = cell).tabIndex = 0;
}

function resetTabStop() {
  const strip = strips.find((each) => !each.hidden);
  if (strip) makeTabStop(strip.querySelector(".run[href^='#finding']") ?? cellsOf(strip)[0]);
}

function neighbour(cell, key) {
  const shown = strips.filter((strip) => !strip.hidden);
  const strip = cell.closest(".strip");
  const [down, across] = { ...STEPS, Home: [0, -Infinity], End: [0, Infinity] }[key] ?? [];
  if (down === undefined) return null;
  const cells = cellsOf(shown[within(shown.indexOf(strip) + down, shown.length)]);
  return cells[within(cellsOf(strip).indexOf(cell) + across, cells.length)];
}

if (timeline) {
  for (const cell of strips.flatMap(cellsOf)) cell.tabIndex = -1;
  resetTabStop();
  for (const type of ["input", "reset"]) filter.addEventListener(type, resetTabStop);
  for (const type of ["pointerover", "focusin"])
    timeline.addEventListener(type, ({ target }) => {
      if (!target.matches("a.run")) return;
      timeline.querySelector(".readout").textContent = target.title;
      if (type === "focusin") makeTabStop(target);
    });
  timeline.onkeydown = (event) => {
    const isPlain = event.target.matches("a.run") && !event.altKey && !event.metaKey;
    const next = isPlain && neighbour(event.target, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  };
}
