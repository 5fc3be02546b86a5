// Connects the controls, and draws what the choices ask for.

const MENUS = /** @type {const} */ (["view", "level", "threads", "kind", "filter", "measure"]);

/** A row's own, or the most on its path, so that the whole path is under its roofs. @param {Row} row */
function threadsFor(row) {
  const path = data.paths.find((indices) => indices.includes(row.index)) ?? [];
  return path.reduce((most, index) => Math.max(most, rows[index].threads), row.threads);
}

function listRows() {
  if (choices.tab === "table") return listTable();
  if (choices.tab === "flame") return listFlame();
  reveal(chosen());
  state.listed = state.plotted = openRows();
}

/** Scrolls the list, and nothing around it, to the chosen row. */
function scrollToChosen() {
  const list = byId("list");
  const line = byId(choices.tab === "flame" ? "flame" : "table").querySelector(".chosen")?.getBoundingClientRect();
  if (!line) return;
  const { top, bottom } = list.getBoundingClientRect();
  const below = Math.max(top, table.rows[0].getBoundingClientRect().bottom);
  list.scrollTop += line.top < below ? line.top - below - 1 : Math.max(0, line.bottom - bottom + 1);
}

function draw() {
  for (const id of MENUS) control(id).value = String(choices[id]);
  for (const button of byId("tabs").querySelectorAll("button")) button.ariaPressed = String(button.value === choices.tab);
  for (const part of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-tab]"))) {
    part.hidden = !part.dataset.tab?.includes(choices.tab);
  }
  control("reset").disabled = !choices.zoom.length;
  document.documentElement.style.colorScheme = choices.theme;
  state.page = Math.floor(Math.max(0, state.listed.indexOf(chosen())) / PAGE);
  (choices.tab === "flame" ? drawFlame : drawTable)();
  drawDetails();
  drawPlot();
  scrollToChosen();
  writeAddress();
}

/** After a change to which rows are listed. The chosen row is always one of them. */
function refresh() {
  listRows();
  const row = state.listed.includes(chosen()) ? chosen() : counterpart(chosen(), state.listed) ?? state.listed[0];
  if (row && row !== chosen()) Object.assign(choices, { row: row.index, threads: threadsFor(row) });
  draw();
}

/** Brings the row's dot and its line onto the screen together. @param {Row} row */
function choose(row, { keepsRoofs = false } = {}) {
  choices.row = row.index;
  if (!keepsRoofs) choices.threads = threadsFor(row);
  panToChosen();
  draw();
  byId("explorer").scrollIntoView({ block: "nearest" });
}

/** @param {string} tab */
function switchTo(tab) {
  const row = counterpart(chosen(), tab === "table" ? tableRows : nodes.map((node) => node.row));
  if (row && (tab === "table") === Boolean(chosen().node)) {
    choices.row = row.index;
    if (tab === "table" && choices.kind) choices.kind = row.kind === "total" ? choices.kind : row.kind;
  }
  choices.tab = tab;
  refresh();
}

/** @param {string} id @param {[value: string | number, text: string][]} options */
const offer = (id, options) => fill(byId(id), {}, options.map(([value, text]) => html("option", { value }, text)));

function connectMenus() {
  const kinds = ["region", "place", "function", "loop"].filter((kind) => tableRows.some((row) => row.kind === kind));
  offer("kind", [...kinds, ""].map((kind) => [kind, kind ? `${kind[0].toUpperCase()}${kind.slice(1)}s` : "All rows"]));
  offer("level", LEVELS.filter((_, level) => rows.slice(0, MOST_DOTS).some((row) => row.intensities[level])).map((level) => [level, level]));
  offer("threads", Object.keys(data.roofs).map((threads) => [threads, count(Number(threads), "thread")]));
  choices.kind = kinds.includes(chosen().kind) ? chosen().kind : "";
  for (const id of MENUS) {
    byId(id)[id === "filter" ? "oninput" : "onchange"] = () => {
      Object.assign(choices, { [id]: id === "threads" ? Number(control(id).value) : control(id).value });
      // Only the hierarchical view has a choice of level.
      if (id === "view") choices.level = "";
      if (id === "level") choices.view = "hierarchical";
      refresh();
    };
  }
  byId("tabs").hidden = !nodes.length;
  byId("tabs").onclick = (event) => switchTo(closest(event, "button")?.getAttribute("value") ?? choices.tab);
}

for (const paragraph of document.querySelectorAll(".prose")) {
  show(paragraph, [...paragraph.childNodes].map((part) => (part instanceof Text ? prose(part.data) : part)));
}
connectMenus();
connectPlot();
connectTable();
connectFlame();
byId("details").onclick = (event) => {
  const row = rows[Number(closest(event, "button")?.dataset.row)];
  if (!row) return;
  Object.assign(choices, { row: row.index, threads: threadsFor(row), tab: "table", kind: row.kind, filter: "" });
  refresh();
};
byId("theme").onclick = () => {
  const isDark = choices.theme ? choices.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  choices.theme = isDark ? "light" : "dark";
  draw();
};

choices.threads = threadsFor(chosen());
defaults = { ...choices };
onhashchange = () => {
  readAddress();
  refresh();
};
readAddress();
drawCurves();
refresh();
new ResizeObserver(drawPlot).observe(byId("frame"));
new ResizeObserver(drawCurves).observe(byId("curves"));
