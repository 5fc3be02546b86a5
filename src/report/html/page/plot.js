// The roofline for the chosen row's thread count, with that row's ceilings and walls.

const FRAME = { left: 62, right: 744, top: 12, bottom: 424 };
const MOST_DOTS = 300;
const MOST_LABELS = 15;
const MARKERS = [
  "M-4 -4H4V4H-4Z",
  "M0 -5.5L5.5 0L0 5.5L-5.5 0Z",
  "M0 -5.5L5.3 4H-5.3Z",
  "M-4.7 0a4.7 4.7 0 1 0 9.4 0a4.7 4.7 0 1 0 -9.4 0",
];
const log = Math.log10;
const path = (classes, ...points) => svg("path", { class: classes, d: `M${points.join("L")}` });

// A logarithmic axis that holds the `needed` logarithms, and the `wanted` ones within its reach.
function axis(needed, wanted, [from, to], start, end) {
  const logs = [...needed, ...wanted.filter((it) => it >= from && it <= to)];
  const [low, high] = [Math.min(...logs) - 0.3, Math.max(...logs) + 0.2];
  const pixel = (it) => start + (end - start) * Math.min(1, Math.max(0, (it - low) / (high - low)));
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power += Math.ceil((high - low) / 9)) {
    ticks.push(...(high - low < 5 ? [1, 3] : [1]).map((digit) => Number(`${digit}e${power}`)));
  }
  const holds = (it) => it >= low && it <= high;
  return { low, high, pixel, holds, ticks: ticks.filter((it) => holds(log(it))) };
}

// The first stands for the row.
function dotsOf(row) {
  const [view, only] = [byId("view").value, byId("level").value];
  let levels = [row.level];
  if (view === "cache-aware") levels = [0];
  if (view === "hierarchical") levels = only ? [LEVELS.indexOf(only)] : new Set([row.level, 0, 1, 2, 3]);
  const known = [...levels].filter((level) => row.intensities[level]);
  return known.map((level) => ({ row, level, x: span(row.intensities[level]), y: span(row.rate) }));
}

class Plot {
  constructor(dots, flats, slopes, ceilings, walls) {
    const [peaks, bandwidths] = [flats, slopes].map((roofs) => roofs.map((it) => log(it.rate)));
    [this.peak, this.fastest] = [Math.max(...peaks), Math.max(...bandwidths)];
    const [first, last] = [Math.min(...peaks) - this.fastest, this.peak - Math.min(...bandwidths)];
    const xs = [...dots.map((dot) => dot.x.value), ...walls.map((it) => it.rate)];
    const ys = [...dots.map((dot) => dot.y.value), ...ceilings.filter((it) => it.roof === "compute").map((it) => it.rate)];
    this.x = axis([first - 0.7, last + 0.6], xs.map(log), [first - 2.5, last + 2], FRAME.left, FRAME.right);
    this.y = axis([Math.min(...peaks) - 1.2, this.peak], ys.map(log), [this.peak - 3.5, this.peak + 1], FRAME.bottom, FRAME.top);
    this.slopes = slopes;
    this.labels = new Labels(FRAME);
  }

  at(logX, logY) {
    return [this.x.pixel(logX), this.y.pixel(logY)];
  }

  place(dot) {
    return this.at(log(dot.x.value), log(dot.y.value));
  }

  axes(threads) {
    const { left, right, top, bottom } = FRAME;
    const text = (label, x, y, turn = 0) => svg("text", { transform: `translate(${x} ${y}) rotate(${turn})` }, `${label}`);
    const ticks = (it, draw) => it.ticks.map((tick) => draw(tick, it.pixel(log(tick))));
    const level = byId("view").value === "cache-aware" ? "L1" : byId("level").value;
    return [
      ticks(this.x, (tick, x) => [path("grid", [x, top], [x, bottom]), text(tick, x, bottom + 13)]),
      ticks(this.y, (tick, y) => [path("grid", [left, y], [right, y]), text(tick, left - 21, y)]),
      path("faint", [left, top], [left, bottom], [right, bottom]),
      text(`Arithmetic intensity${level && ` at ${level}`} (FLOP/byte)`, (left + right) / 2, bottom + 35),
      text(`GFLOP/s with ${threads}`, 10, (top + bottom) / 2, -90),
    ];
  }

  // The ends of the part of a roof, ceiling or wall that can be seen.
  ends(limit, kind) {
    const [{ x, y }, rate] = [this, log(limit.rate)];
    if (kind === "wall") {
      const roof = this.slopes.find((it) => it.roof === limit.roof);
      const top = Math.min(this.peak, rate + log(roof?.rate ?? Infinity));
      return x.holds(rate) && [this.at(rate, y.low), this.at(rate, top)];
    }
    if (limit.roof === "compute") return y.holds(rate) && [this.at(rate - this.fastest, rate), this.at(x.high, rate)];
    const [start, end] = [Math.max(x.low, y.low - rate), Math.min(x.high, this.peak - rate)];
    return start < end && [this.at(start, start + rate), this.at(end, end + rate)];
  }

  limit(limit, kind) {
    const ends = this.ends(limit, kind);
    if (!ends) return null;
    const only = byId("level").value;
    const classes = limit.roof + (only && ![only, "compute"].includes(limit.roof) ? " muted" : "");
    const label = kind === "roof" ? `${limit.name} ${limit.text}` : limit.name;
    this.labels.besideLine(label, kind === "roof" ? classes : `${classes} small`, ...ends);
    return path(`${kind} ${classes}`, ...ends);
  }

  arrow(from, to, clearance) {
    const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
    const back = ([x, y], length, turn = 0) => [x - length * Math.cos(angle + turn), y - length * Math.sin(angle + turn)];
    const tip = back(to, clearance);
    return path("arrow", from, tip, back(tip, 6, 0.5), tip, back(tip, 6, -0.5));
  }

  dot(dot) {
    const { row, level, x, y } = dot;
    const [left, top] = this.place(dot);
    const beyond = (it, figure) => (log(figure.value) > it.high) - (log(figure.value) < it.low);
    const [dx, dy] = [beyond(this.x, x) || x.side, -beyond(this.y, y)];
    const reach = this.x.holds(log(x.value)) && !dy ? 20 : 12;
    const marks = dx || dy ? this.arrow([left, top], [left + dx * reach, top + dy * reach], 0) : [
      path("error", [this.x.pixel(log(x.low)), top], [this.x.pixel(log(x.high)), top]),
      path("error", [left, this.y.pixel(log(y.low))], [left, this.y.pixel(log(y.high))]),
    ];
    const classes = ["dot", LEVELS[level], dx || dy ? "limit" : "", row === state.chosen ? "chosen" : ""];
    return svg("g", { class: classes.join(" "), "data-row": row.index },
      svg("title", {}, `${row.name} ${row.place} (${row.kind}, at ${LEVELS[level]})`),
      marks,
      svg("path", { class: "marker", d: MARKERS[level], transform: `translate(${left} ${top})` }),
      svg("circle", { cx: left, cy: top, r: 7.5 }));
  }
}

function labelOf({ kind, name, place }) {
  const letters = [...name];
  const short = letters.length > 26 ? `${letters.slice(0, 17).join("")}…${letters.slice(-8).join("")}` : name;
  return kind === "loop" ? short + (place.match(/:\d+$/) ?? "") : short;
}

// Walls that add almost nothing would lie on top of the one before.
function wallsToDraw(walls = []) {
  const only = byId("view").value === "cache-aware" ? "L1" : byId("level").value;
  const isDistinct = (wall, before) => before?.roof !== wall.roof || before.rate > wall.rate * 1.03;
  return walls.filter((it, index) => it.rate && (!only || it.roof === only) && isDistinct(it, walls[index - 1]));
}

function drawPlot() {
  const { chosen, matching } = state;
  const onPaths = new Set(data.paths.flat());
  const fits = (row) => row.threads === chosen.threads || onPaths.has(row.index);
  const candidates = matching.filter((row) => row.rate && row !== chosen && fits(row));
  const groups = [chosen, ...candidates.slice(0, MOST_DOTS - 1)].map(dotsOf).filter((dots) => dots.length);
  const dots = groups.flat();

  const roofs = data.roofs[chosen.threads];
  const precisions = new Set([chosen, ...candidates.slice(0, MOST_LABELS)].map((row) => row.precision));
  let flats = roofs.filter((it) => it.roof === "compute" && precisions.has(it.name));
  if (!flats.length) flats = roofs.filter((it) => it.name === "f64");
  const slopes = roofs.filter((it) => it.roof !== "compute");
  if (!flats.length || !slopes.length) {
    show(byId("plot"));
    return show(byId("caption"), "No plot: the machine lacks a compute roof or a bandwidth roof.");
  }

  const details = data.details[chosen.index];
  const [ceilings, walls] = [(details?.ceilings ?? []).filter((it) => it.rate), wallsToDraw(details?.walls)];
  const plot = new Plot(dots, flats, slopes, ceilings, walls);
  const named = groups.slice(0, MOST_LABELS);
  named.flat().forEach((dot) => plot.labels.take(...plot.place(dot)));
  const label = ([dot]) => plot.labels.besideDot(labelOf(dot.row), plot.place(dot));
  named.slice(0, 1).forEach(label);
  const lines = [
    [...flats, ...slopes].map((it) => plot.limit(it, "roof")),
    ceilings.map((it) => plot.limit(it, "ceiling")),
    walls.map((it) => plot.limit(it, "wall")),
  ];
  named.slice(1).forEach(label);

  const places = new Map(groups.map(([dot]) => [dot.row.index, plot.place(dot)]));
  const arrows = data.paths.map((indices) => {
    const steps = indices.map((index) => places.get(index)).filter((place) => place);
    return steps.slice(1).map((to, step) => plot.arrow(steps[step], to, 7));
  });
  const ties = named.filter((it) => it.length > 1).map((it) => path("tie muted", ...it.map((dot) => plot.place(dot))));
  const threads = count(chosen.threads, "thread");
  show(byId("plot"), plot.axes(threads), lines, ties, arrows, dots.reverse().map((dot) => plot.dot(dot)), plot.labels.elements);
  drawCaption(groups, threads);
}

function drawCaption(groups, threads) {
  const key = ["■", "◆", "▲", "●"].map((shape, level) => html("span", { class: LEVELS[level] }, `${shape} ${LEVELS[level]} `));
  const hasDot = groups[0]?.[0].row === state.chosen;
  const others = state.matching.length - groups.length;
  show(byId("caption"), key,
    "· Dashed: the chosen row's ceilings. Dotted: its walls. Bars: 95% error. ",
    "A hollow dot is only a limit or off the scale, and lies where its arrow points. ",
    others > 0 && `Not plotted: ${count(others, "row")} with no rate, with other than ${threads}, or shorter than the ${MOST_DOTS} longest. `,
    !hasDot && html("span", { class: "alert" }, "The chosen row has no FLOP rate or no intensity here, and so no dot."));
}

