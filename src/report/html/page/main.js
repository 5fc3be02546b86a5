// Connects the controls.

function choose(event) {
  const target = event.target.closest("[data-row]");
  if (!target) return;
  state.chosen = rows[target.dataset.row];
  state.page = Math.floor(Math.max(0, state.sorted.indexOf(state.chosen)) / PAGE);
  drawAll();
  // Drawing has replaced the line that had the focus.
  if (target.matches("tr")) byId("table").querySelector(".chosen").focus({ preventScroll: true });
}

function filterRows() {
  const [kind, text] = [byId("kind").value, byId("filter").value.toLowerCase()];
  const matches = (row) => (!kind || row.kind === kind || (kind === "region" && row.kind === "total")) && `${row.name} ${row.place}`.toLowerCase().includes(text);
  state.matching = rows.filter(matches);
  if (!matches(state.chosen)) state.chosen = state.matching[0] ?? state.chosen;
  sortRows();
  drawAll();
}

function drawAll() {
  drawPlot();
  drawDetails();
  drawTable();
}

function turnPage(step) {
  state.page += step;
  drawTable();
}

function setDark(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
}

const kinds = new Set(rows.map((row) => row.kind));
const levels = LEVELS.filter((_, level) => rows.some((row) => row.intensities[level]));
byId("kind").append(...["region", "function", "loop"].filter((it) => kinds.has(it)).map((it) => new Option(`${it}s`, it)));
byId("level").append(...levels.map((level) => new Option(level)));
byId("view").selectedIndex = data.view;
show(byId("table").tHead, html("tr", {}, TITLES.map((title) => html("th", {}, html("button", { type: "button" }, title)))));

// Only the hierarchical view has a choice of level.
byId("view").onchange = () => {
  byId("level").value = "";
  drawPlot();
};
byId("level").onchange = () => {
  byId("view").value = "hierarchical";
  drawPlot();
};
byId("kind").onchange = byId("filter").oninput = filterRows;
byId("plot").onclick = byId("table").tBodies[0].onclick = choose;
byId("table").tBodies[0].onkeydown = (event) => event.key === "Enter" ? choose(event) : undefined;
byId("table").tHead.onclick = ({ target }) => target.matches("button") ? sortBy(target.textContent) : undefined;
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("theme").onclick = () => setDark(document.documentElement.dataset.theme !== "dark");

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
setDark(prefersDark.matches);

// A region, its function and its loop often lie on one spot, so one kind is shown at first.
if (state.chosen.kind === "region") byId("kind").value = "region";
filterRows();
