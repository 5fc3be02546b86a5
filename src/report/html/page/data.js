// The profile and the reader's choices. The types are those of data.rs, rows.rs and details.rs.

/** @typedef {[value: number | null, low: number, high: number, side: number]} Span */
/** @typedef {{roof: string, name: string, rate: number, text: string, evidence: string}} Limit */
/** @typedef {{file: string, line: number, first: number, lines: string[], problem: string | null}} Excerpt */
/** @typedef {{x: number, y: number, low: number, high: number}} Sample */
/** @typedef {{name: string, colour: number, is_model: boolean, samples: Sample[], marks: [number, string][]}} Series */
/**
 * @typedef {[kind: string, name: string, place: string, whole: string, file: number | null, line: number | null,
 *   threads: number, precision: string, cells: string, numbers: (number | null)[],
 *   rate: Span | null, level: number | null, intensities: string]} Line
 */
/**
 * @typedef {object} Details
 * @property {{kind: string, message: string}[]} advice
 * @property {string[]} notes
 * @property {Limit[]} ceilings
 * @property {Limit[]} walls
 * @property {string[][]} figures
 * @property {[string, [string, number, string][]][]} mix
 * @property {Excerpt[]} sources
 * @property {{title: string, lines: string[][], cycles: string | null, listing: string[]}[]} instructions
 */
/**
 * @typedef {object} Data
 * @property {string[]} columns
 * @property {Line[]} rows
 * @property {string[]} files
 * @property {Record<number, Details | undefined>} details
 * @property {number[][]} paths
 * @property {number} first
 * @property {number} view
 * @property {Record<number, Limit[]>} roofs
 * @property {[row: number, parent: number | null, seconds: number, flops: number][]} tree
 * @property {{x_name: string, y_name: string, shows_ideal: boolean, series: Series[]} | null} curves
 */

const LEVELS = ["L1", "L2", "L3", "DRAM"];
const VIEWS = ["bound", "hierarchical", "cache-aware"];

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

class Row {
  /** @param {Line} line @param {number} index */
  constructor(line, index) {
    this.index = index;
    this.kind = line[0];
    this.name = line[1];
    this.place = line[2];
    this.whole = line[3] || line[1];
    this.file = line[4] === null ? "" : data.files[line[4]];
    this.line = line[5];
    this.threads = line[6];
    this.precision = line[7];
    this.texts = line[8];
    this.numbers = line[9];
    this.rate = line[10];
    this.level = line[11];
    /** What the filter searches, once it has been used. */
    this.words = "";
    /** @type {TreeNode | undefined} */
    this.node = undefined;
  }

  /** At each level. @returns {(Span | null)[]} */
  get intensities() {
    return JSON.parse(data.rows[this.index][12]);
  }

  get cells() {
    return this.texts.split("\t");
  }

  /** @param {string} title */
  cell(title) {
    return this.cells[data.columns.indexOf(title)];
  }

  /** The name and the line, for where there is little room. */
  get label() {
    return this.name + (this.place.match(/(^ from .*|:\d+(#\d+)?)$/)?.[0] ?? "");
  }
}

const rows = data.rows.map((line, index) => new Row(line, index));

/** What the address keeps. */
const choices = {
  row: data.first,
  tab: "table",
  kind: "",
  filter: "",
  sort: "",
  descending: true,
  view: VIEWS[data.view],
  level: "",
  threads: 1,
  /** The logarithms at the left, right, bottom and top of the plot, if the reader has set them. */
  zoom: /** @type {number[]} */ ([]),
  measure: "seconds",
  /** The row that fills the flame graph. */
  root: -1,
  theme: "",
};

/** What follows from the choices. */
const state = {
  /** The rows of the present tab in its order, and the same with those that get dots first. */
  listed: rows,
  plotted: rows,
  page: 0,
};

const chosen = () => rows[choices.row];

