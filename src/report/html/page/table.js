// The table, a page at a time, so that its size does not matter. It also lists the tree.

const PAGE = 100;
const tableRows = rows.filter((row) => !row.node && row.kind !== "earlier");
const table = /** @type {HTMLTableElement} */ (byId("table"));

/** A column is left out if no row has a figure for it, and that of threads if all rows have the same. */
const columns = data.columns.map((title, index) => ({ title, index })).filter(({ title, index }) => {
  const usual = title === "threads" ? rows[0].numbers[index] : null;
  return title === "limit" || rows.some((row) => row.numbers[index] !== null && row.numbers[index] !== usual);
});

/** Every row in the order of one column, kept so that filtering need not sort. */
const order = { key: "", rows: tableRows };

/** What a row's cell shows, or `null` if that is unknown. @param {string} title @returns {(row: Row) => string | number | null} */
function sortKey(title) {
  if (title === "limit") return (row) => (row.texts.includes("\tunknown\t") ? null : row.cell(title));
  const index = data.columns.indexOf(title);
  return (row) => row.numbers[index];
}

/** With no function to call, a browser sorts text several times faster. @param {Row[]} list */
function byName(list) {
  const keys = list.map((row) => `${row.name}\0${row.index}`.toLowerCase()).sort();
  return keys.map((key) => rows[Number(key.slice(key.lastIndexOf("\0") + 1))]);
}

/** What is unknown comes last, in either direction. @param {string} title @param {number} sign */
function byColumn(title, sign) {
  const keys = rows.map(sortKey(title));
  const known = /** @type {(string | number)[]} */ (keys);
  const sorted = tableRows.map((row) => row.index).filter((index) => keys[index] !== null);
  sorted.sort((a, b) => (known[a] < known[b] ? -sign : known[a] > known[b] ? sign : 0));
  return sorted.map((index) => rows[index]).concat(tableRows.filter((row) => keys[row.index] === null));
}

function sortedRows() {
  const { sort, descending } = choices;
  if (!sort) return tableRows;
  if (order.key !== `${sort} ${descending}`) {
    order.key = `${sort} ${descending}`;
    order.rows = sort === "name" ? byName(tableRows) : byColumn(sort, descending ? -1 : 1);
    if (sort === "name" && descending) order.rows.reverse();
  }
  return order.rows;
}

/** Lists the rows of the chosen kind that hold every word of the filter, or those of any kind if none does. */
function listTable() {
  const words = choices.filter.toLowerCase().split(/\s+|(?=:\d)/).filter((word) => word);
  /** @param {Row} row */
  const matches = (row) => words.every((word) =>
    (row.words ||= `${row.name}${row.place} ${row.whole} ${row.file}`.toLowerCase()).includes(word));
  const matching = words.length ? tableRows.filter(matches) : tableRows;
  const ofKind = matching.filter((row) =>
    row.kind === choices.kind || (row.kind === "total" && choices.kind === "region"));
  state.plotted = ofKind.length && choices.kind ? ofKind : matching;
  const isListed = new Uint8Array(rows.length);
  state.plotted.forEach((row) => (isListed[row.index] = 1));
  state.listed = sortedRows().filter((row) => isListed[row.index]);
}

/** @param {Row} row @param {boolean} showsKind */
function nameCell(row, showsKind) {
  const { node } = row;
  const toggle = node && html("span", { class: "toggle" }, node.children.length > 0 && (node.isOpen ? "▾" : "▸"));
  const indent = node && `--depth: ${Math.min(node.depth, 14)}`;
  // A loop's function is just above it.
  const isPlainLoop = row.kind === "loop" && row.name === node?.parent?.row.name;
  return html("th", { scope: "row", class: node && "node", style: indent, title: `${row.whole} ${row.file}` },
    toggle,
    html("span", { class: "name" }, wrappable(isPlainLoop ? "loop" : row.name)),
    faint(row.place),
    showsKind && !isPlainLoop && [" ", html("span", { class: "tag" }, row.kind)]);
}

/** @param {Row} row @param {boolean} isTabStop */
function tableLine(row, isTabStop) {
  const { node, cells } = row;
  const isChosen = row === chosen();
  return html("tr", {
    "data-row": row.index,
    class: isChosen ? "chosen" : undefined,
    tabindex: isTabStop ? 0 : -1,
    "aria-selected": isChosen,
    "aria-level": node && node.depth + 1,
    "aria-expanded": node?.children.length ? node.isOpen : undefined,
  },
  nameCell(row, node ? row.kind !== "function" : ![choices.kind, "total"].includes(row.kind)),
  columns.map(({ title, index }) => html("td", { "data-title": title }, cells[index])));
}

function drawTable() {
  const { listed, page } = state;
  const lines = listed.slice(page * PAGE, (page + 1) * PAGE);
  const tabStop = lines.includes(chosen()) ? chosen() : lines[0];
  const hadFocus = table.tBodies[0].contains(document.activeElement);
  table.role = choices.tab === "tree" ? "treegrid" : "grid";
  show(table.tBodies[0], lines.map((row) => tableLine(row, row === tabStop)));
  if (hadFocus) focusOn(table, "tr[tabindex='0']");
  for (const button of table.querySelectorAll("button")) {
    const isSorted = choices.tab === "table" && button.value === choices.sort;
    button.disabled = choices.tab !== "table";
    /** @type {Element} */ (button.parentElement).ariaSort = !isSorted ? null : choices.descending ? "descending" : "ascending";
  }
  const range = listed.length > PAGE ? `${page * PAGE + 1} to ${page * PAGE + lines.length} of ` : "";
  show(byId("count"), lines.length ? range + count(listed.length, "row") : "No row matches.");
  byId("pages").hidden ||= listed.length <= PAGE;
  control("previous").disabled = page === 0;
  control("next").disabled = (page + 1) * PAGE >= listed.length;
}

/** @param {number} page */
function turnTo(page) {
  state.page = page;
  drawTable();
  byId("list").scrollTop = 0;
}

/** @param {KeyboardEvent} event */
function tableKey(event) {
  const row = rows[Number(closest(event, "tr")?.dataset.row)];
  /** @type {Record<string, number | undefined>} */
  const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity, Enter: 0, " ": 0 };
  const step = steps[event.key];
  if (step !== undefined) choose(state.listed[clamp(state.listed.indexOf(row) + step, 0, state.listed.length - 1)]);
  else if (row.node && ["ArrowLeft", "ArrowRight"].includes(event.key)) stepInTree(row.node, event.key === "ArrowRight");
  else return;
  event.preventDefault();
}

function connectTable() {
  const [head, body] = [/** @type {HTMLElement} */ (table.tHead), table.tBodies[0]];
  show(head, html("tr", {}, ["name", ...columns.map((it) => it.title)].map((title) =>
    html("th", { scope: "col", "data-title": title }, html("button", { type: "button", value: title }, title)))));
  head.onclick = (event) => {
    const title = closest(event, "button:enabled")?.getAttribute("value");
    if (!title) return;
    choices.descending = choices.sort === title ? !choices.descending : !["name", "limit"].includes(title);
    choices.sort = title;
    listTable();
    turnTo(0);
    writeAddress();
  };
  body.onclick = (event) => {
    const row = rows[Number(closest(event, "tr")?.dataset.row)];
    if (row?.node && closest(event, ".toggle")) setOpen([row.node], !row.node.isOpen);
    else if (row) choose(row);
  };
  body.onkeydown = tableKey;
  byId("previous").onclick = () => turnTo(state.page - 1);
  byId("next").onclick = () => turnTo(state.page + 1);
  byId("expand").onclick = () => setOpen(nodes, true);
  byId("collapse").onclick = () => setOpen(nodes, false);
}

