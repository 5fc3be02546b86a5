// Writes the pages that the tests open, with the real rprof, from fixtures and variations on them.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** Must stay text. */
export const HOSTILE = '</script><img src=x onerror="window.ran=1"><!--';
export const LONG = "LAMMPS_NS::PairLJCharmmCoulLongOpt::evaluate_interactions_of_neighbours";

/** @param {string} name */
const fixture = (name) => fileURLToPath(new URL(`../../fixtures/${name}.json`, import.meta.url));
/** @param {string} name @returns {any} */
const read = (name) => JSON.parse(readFileSync(fixture(name), "utf8"));

/** @param {string} name @param {number | null} seconds @param {object} others */
function row(name, seconds, others = {}) {
  const bytes = { L1: 4e9, L2: 4e9, L3: 4e9, DRAM: 4e9 };
  return { id: name, name, calls: 1, threads: 1, seconds, flops: 1e9, flops_by_precision: { f64: 1e9 }, bytes, ...others };
}

/** Dots on one spot, bounds, unknown figures, long names and thousands of rows. */
function crowded() {
  const regions = [
    row(HOSTILE, 0.9),
    ...[1, 2, 3, 4, 5].map((twin) => row(`twin ${twin}`, 0.5 + twin / 1000)),
    row("bounded", 0.1, { error: { seconds: 6 } }),
    row("untimed", null),
    row("two threads", 0.3, { threads: 2 }),
    row("fast copy", 0.2, { flops: 0, flops_by_precision: {} }),
    row("slow copy", 0.8, { flops: 0, flops_by_precision: {} }),
  ];
  const functions = Array.from({ length: 1200 }, (_, index) =>
    row(`${LONG}_${index}<1, 0>`, 1 / (2 + index), { file: `/src/${index % 2 ? "odd" : "even"}/pair.cpp`, line: index + 1 }));
  const warnings = [{ kind: "made-up", message: `Use \`rprof run --twice\` on ${HOSTILE}.` }];
  return { ...read("profile-regions"), command: [HOSTILE], regions, functions, warnings };
}

/** @param {string} source */
function withTree(source) {
  /** @param {string} kind @param {number | null} parent @param {string} name @param {number} seconds @param {number} flops */
  const node = (kind, parent, name, seconds, flops) =>
    ({ ...row(name, seconds, { flops, file: source, line: 2 }), kind, parent, self_seconds: 0, self_flops: 0 });
  const tree = [
    node("function", null, "main", 1.0, 1e9),
    node("function", 0, "solve", 0.6, 2e8),
    node("loop", 1, "sweep", 0.5, 1e8),
    node("function", 0, HOSTILE, 0.05, 8e8),
    node("function", 3, "inner", 0.04, 7e8),
  ];
  return { ...read("profile-regions"), tree };
}

/** A real profile, whose source file is one that exists. @param {string} source */
function withSource(source) {
  const profile = read("applications/cloverleaf");
  const moved = JSON.stringify(profile, (key, value) => (key === "file" && value ? source : value));
  return JSON.parse(moved);
}

function unevenRanks() {
  const profile = read("format-1/merged");
  for (const it of [profile.total, ...profile.regions]) it.ranks.seconds.error = 0.01;
  return profile;
}

/** Returns the arguments of `rprof` that make each page. @param {string} directory */
function recipes(directory) {
  /** @param {string} name @param {object} profile */
  const saved = (name, profile) => {
    writeFileSync(join(directory, `${name}.json`), JSON.stringify(profile));
    return join(directory, `${name}.json`);
  };
  const source = join(directory, "kernel.c");
  writeFileSync(source, Array.from({ length: 400 }, (_, index) => `line(${index + 1}); // ${HOSTILE}\n`).join(""));
  const faster = read("profile-regions");
  faster.regions[0].seconds /= 2;
  faster.total.seconds -= faster.regions[0].seconds;
  return {
    application: ["report", fixture("applications/lulesh")],
    crowded: ["report", saved("crowded", crowded())],
    filtered: ["report", fixture("profile-regions"), "--filter", "triad"],
    tree: ["report", saved("tree", withTree(source))],
    source: ["report", saved("source", withSource(source))],
    ranks: ["report", saved("ranks", unevenRanks())],
    spmv: ["report", fixture("format-1/spmv")],
    tune: ["report", fixture("study-tune")],
    interrupted: ["report", saved("interrupted", { ...read("study-tune"), ending: "interrupted" })],
    scale: ["report", fixture("study-scale")],
    sweep: ["report", fixture("study-sweep")],
    diff: ["diff", fixture("profile-regions"), saved("faster", faster)],
  };
}

/** Returns what the same commands print in a terminal. @param {string} rprof @param {string} directory */
export function writePages(rprof, directory) {
  const printed = Object.entries(recipes(directory)).map(([name, words]) => {
    execFileSync(rprof, [...words, "-o", join(directory, `${name}.html`)]);
    return [name, execFileSync(rprof, words, { encoding: "utf8", env: { COLUMNS: "100", LANG: "C.UTF-8" } })];
  });
  return /** @type {Record<string, string>} */ (Object.fromEntries(printed));
}
