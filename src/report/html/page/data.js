// The profile, the reader's choices, and the one way in which elements are made.

const LEVELS = ["L1", "L2", "L3", "DRAM"];
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// The order is that of `Line` and `Span` in rows.rs.
const span = (it) => it && { value: it[0] ?? Infinity, low: it[1], high: it[2], side: it[3] };
const rows = data.rows.map(
  ([kind, name, place, threads, precision, cells, numbers, rate, level, intensities], index) =>
    ({ index, kind, name, place, threads, precision, cells, numbers, rate, level, intensities }),
);

const state = {
  chosen: rows[data.first],
  // Those that pass the filters, the longest first, and the same in the table's order.
  matching: rows,
  sorted: rows,
  sort: null,
  page: 0,
};

// A string among the children becomes a text node, so no name can become markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child));
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("plot").namespaceURI, tag), attributes, children);

function show(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

