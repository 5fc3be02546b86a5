// The panel for the chosen row.

/** @param {string} title @param {Child[]} items @param {(items: Child[]) => Child} wrap */
const section = (title, items, wrap = (it) => it) => items.length > 0 && [html("h3", {}, title), wrap(items)];

/** @param {Child[]} lines each a list of cells */
const grid = (lines) => html("table", {}, lines.map((cells) =>
  html("tr", {}, /** @type {Child[]} */ (cells).map((it) => html("td", {}, it)))));

/** @param {Limit} limit */
const limitLine = ({ roof, name, text, evidence }) =>
  [[html("span", { class: roof }, roof), ` ${name}`], text, faint(evidence)];

/** @param {Details["mix"][0]} breakdown */
function mixBar([title, parts]) {
  return [
    html("p", {}, faint(`${title}: `), parts.map(([name, , text]) => `${name} ${text}`).join(", ")),
    html("div", { class: "bar" }, parts.map(([, share]) => html("span", { style: `flex: ${Number(share)}` }))),
  ];
}

/** The longest place on each line of the source. @type {Map<string, Row>} */
const placesByLine = new Map();
const lineKind = rows.some((row) => row.kind === "place") ? "place" : "loop";
for (const row of rows) {
  const key = row.kind === lineKind && !row.node && `${row.file}:${row.line}`;
  if (key && !placesByLine.has(key)) placesByLine.set(key, row);
}

/** @param {Excerpt} excerpt */
function sourceLines({ file, line, first, lines, problem }) {
  const numbered = lines.map((text, offset) => {
    const row = placesByLine.get(`${file}:${first + offset}`);
    const figures = row && html("button", { type: "button", class: "tag", "data-row": row.index },
      `${row.cell("of run")} of the run, ${row.cell("GFLOP/s")} GFLOP/s, limit: ${row.cell("limit")}`);
    return [figures, html(first + offset === line ? "mark" : "span", {}, faint(`${first + offset}  `.padStart(6)), text)];
  });
  return [
    html("p", {}, `${file}:${line}`),
    problem && html("p", { class: "alert" }, problem),
    lines.length > 0 && html("pre", {}, numbered),
  ];
}

/** @param {Details["instructions"][0]} part */
function instructionTable({ title, lines, cycles, listing }) {
  const titles = ["kind", "executed", lines[0][2] && "an iteration"].map(faint);
  return [
    html("p", {}, title),
    html("div", { class: "counts" }, grid([titles, ...lines])),
    listing.length > 0 && html("details", {},
      html("summary", {}, `Its ${count(listing.length, "instruction")}`),
      html("p", {}, cycles),
      html("pre", {}, faint("  address   count  line    instruction"), listing.join("\n"))),
  ];
}

/** @param {Row} row */
function detailsHeading(row) {
  const facts = [
    row.cell("time"),
    row.numbers[data.columns.indexOf("of run")] !== null && `${row.cell("of run")} of the run`,
    count(row.threads, "thread"),
    row.rate && `${row.cell("GFLOP/s")} GFLOP/s`,
    `limit: ${row.cell("limit")}`,
    row.cell("reached") !== "-" && `${row.cell("reached")} of it reached`,
  ];
  return [
    html("h2", {}, wrappable(row.name)),
    html("p", { class: "faint" }, row.kind, row.place, row.whole !== row.name && ` · ${row.whole}`),
    html("p", {}, facts.filter((it) => it).join(" · ")),
  ];
}

function drawDetails() {
  const [row, panel, details] = [chosen(), byId("details"), data.details[choices.row]];
  panel.scrollTop = 0;
  if (!details) {
    return show(panel, detailsHeading(row), html("p", { class: "alert" },
      prose("This page has the analysis of the longest rows only. For this one, write a page with `--filter`.")));
  }
  const { advice, notes, ceilings, walls, figures, mix, sources, instructions } = details;
  const steps = advice.map(({ kind, message }) => html("li", {}, html("b", {}, kind), html("p", {}, prose(message))));
  show(panel, detailsHeading(row),
    section("Advice", steps, (items) => html("ol", {}, items)),
    section("Notes", notes.map((it) => html("p", {}, prose(it)))),
    section("Source", sources.map(sourceLines)),
    section("Ceilings", ceilings.map(limitLine), grid),
    section("Walls", walls.map(limitLine), grid),
    section("Instructions", instructions.map(instructionTable)),
    section("Mix", mix.map(mixBar)),
    section("Figures", figures.map(([title, value, source]) => [title, value, faint(source)]), grid),
    !sources.length && !["region", "total"].includes(row.kind) && html("p", {}, faint("No source line is known. Build with -g.")));
}

