// The table, a page at a time, so that its size does not matter.

const PAGE = 50;
const TITLES = ["name", "kind", ...data.columns];
const isText = (title) => ["name", "kind", "bound"].includes(title);

function sortKey(row, title) {
  const column = data.columns.indexOf(title);
  return column < 0 ? row[title] : (isText(title) ? row.cells : row.numbers)[column];
}

// What was not measured comes last, in either direction.
function sortRows() {
  state.sorted = state.matching;
  state.page = 0;
  if (!state.sort) return;
  const { title, sign } = state.sort;
  const keyed = state.matching.map((row) => [sortKey(row, title), row]);
  keyed.sort(([a], [b]) => (a === null) - (b === null) || sign * ((a > b) - (a < b)));
  state.sorted = keyed.map(([, row]) => row);
}

function sortBy(title) {
  const sign = state.sort?.title === title ? -state.sort.sign : isText(title) ? 1 : -1;
  state.sort = { title, sign };
  for (const header of byId("table").tHead.rows[0].cells) {
    header.ariaSort = header.textContent !== title ? null : sign > 0 ? "ascending" : "descending";
  }
  sortRows();
  drawTable();
}

function tableLine(row) {
  const colour = (text) => (LEVELS.includes(text) ? text : "");
  return html("tr", { "data-row": row.index, tabindex: 0, class: row === state.chosen ? "chosen" : "" },
    html("td", { title: `${row.name} ${row.place}` }, row.name, " ", faint(row.place)),
    html("td", { class: "faint" }, row.kind),
    row.cells.map((text) => html("td", { class: colour(text) }, text)));
}

function drawTable() {
  const { sorted, page } = state;
  const [start, end] = [page * PAGE, Math.min(sorted.length, (page + 1) * PAGE)];
  show(byId("table").tBodies[0], sorted.slice(start, end).map(tableLine));
  show(byId("count"), end ? `${start + 1} to ${end} of ${count(sorted.length, "row")}` : "No row matches.");
  byId("previous").disabled = start === 0;
  byId("next").disabled = end === sorted.length;
}

