// The panel for the chosen row.

const section = (title, items, wrap = (it) => it) => items.length > 0 && [html("h3", {}, title), wrap(items)];
const grid = (lines) => html("table", {}, lines.map((cells) => html("tr", {}, cells.map((it) => html("td", {}, it)))));
const faint = (text) => html("span", { class: "faint" }, text);

function limitLine({ roof, name, text, evidence }) {
  return [[html("span", { class: roof }, roof), ` ${name}`], text, faint(evidence)];
}

function adviceItem({ kind, gain, message }) {
  return html("li", {}, html("b", {}, kind), " ", faint(gain), html("p", {}, message));
}

function mixBar([title, parts]) {
  return [
    html("p", {}, faint(`${title}: `), parts.map(([name, , text]) => `${name} ${text}`).join(", ")),
    html("div", { class: "bar" }, parts.map(([, share]) => html("span", { style: `flex: ${Number(share)}` }))),
  ];
}

function excerpt({ file, line, first, lines, problem }) {
  const numbered = lines.map((text, offset) =>
    html(first + offset === line ? "mark" : "span", {}, faint(`${first + offset}  `.padStart(6)), text));
  return [
    html("p", {}, `${file}:${line}`),
    problem && html("p", { class: "alert" }, problem),
    lines.length > 0 && html("pre", {}, numbered),
  ];
}

function drawDetails() {
  const { name, kind, place, cells, index } = state.chosen;
  const cell = (title) => cells[data.columns.indexOf(title)];
  const heading = [
    html("h2", {}, name),
    html("p", {}, faint(`${kind} ${place} · `), `time ${cell("time")} · bound ${cell("bound")} · share ${cell("share")}`),
  ];
  const details = data.details[index];
  if (!details) {
    const most = count(Object.keys(data.details).length, "longest row");
    return show(byId("details"), heading, html("p", { class: "alert" },
      `This page has the analysis of the ${most}. For this one, write a page with --filter.`));
  }
  const { advice, remarks, ceilings, walls, figures, mix, sources } = details;
  show(byId("details"), heading,
    section("Advice", advice.map(adviceItem), (items) => html("ol", {}, items)),
    section("Notes", remarks.map((it) => html("p", {}, it))),
    section("Source", sources.map(excerpt)),
    section("Ceilings", ceilings.map(limitLine), grid),
    section("Walls", walls.map(limitLine), grid),
    section("Mix", mix.map(mixBar)),
    section("Figures", figures.map(([title, value, source]) => [title, value, faint(source)]), grid),
    !sources.length && ["function", "loop"].includes(kind) && html("p", {}, faint("No source line is known. Build with -g.")));
}

