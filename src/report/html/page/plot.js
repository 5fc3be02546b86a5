// The roofline for one thread count, with the chosen row's ceilings and walls.

const MOST_DOTS = 300;
const MOST_LABELS = 15;

/** What was last drawn, for the pointer and the keys. @type {{frame?: Frame, dots: Dot[]}} */
const drawn = { dots: [] };

/** The old run's state of each row, in a comparison. */
const earlier = new Map(data.paths.filter(([first]) => rows[first]?.kind === "earlier").map(([old, now]) => [now, rows[old]]));

class Roofs {
  /** @param {Row[]} plotted whose precisions choose the compute roofs */
  constructor(plotted) {
    const all = data.roofs[choices.threads];
    const precisions = new Set(plotted.map((row) => row.precision));
    const used = all.filter((it) => it.roof === "compute" && precisions.has(it.name));
    this.flats = used.length ? used : all.filter((it) => it.name === "f64");
    this.slopes = all.filter((it) => it.roof !== "compute");
    this.peaks = this.flats.map((it) => log(it.rate));
    this.bandwidths = this.slopes.map((it) => log(it.rate));
    this.peak = Math.max(...this.peaks);
    this.fastest = Math.max(...this.bandwidths);
  }

  /** The logarithms of a plot that holds the ridges, and the points within their reach. @param {Point[]} points */
  around(points) {
    const lowPeak = Math.min(...this.peaks);
    const [first, last] = [lowPeak - this.fastest, this.peak - Math.min(...this.bandwidths)];
    const xs = points.map((it) => logOf(it.x)).filter((it) => it >= first - 2.5 && it <= last + 2);
    const ys = points.map((it) => logOf(it.y)).filter((it) => it >= this.peak - 3.5 && it <= this.peak + 1);
    const [bottom, top] = [Math.min(lowPeak - 1.2, ...ys) - 0.3, Math.max(this.peak, ...ys)];
    return [Math.min(first - 0.7, ...xs) - 0.3, Math.max(last + 0.6, ...xs) + 0.3, bottom, top + 0.12 * (top - bottom)];
  }

  /** Of the part of a roof, ceiling or wall that can be seen. @param {Limit} limit @param {string} kind @param {Frame} frame */
  ends(limit, kind, frame) {
    const [{ x, y }, rate] = [frame, log(limit.rate)];
    if (kind === "wall") {
      const top = Math.min(this.peak, rate + log(this.slopes.find((it) => it.roof === limit.roof)?.rate ?? Infinity));
      return x.side(rate) || top < y.low ? [] : [frame.at(rate, y.low), frame.at(rate, top)];
    }
    if (limit.roof === "compute") {
      const start = rate - this.fastest;
      return y.side(rate) || start > x.high ? [] : [frame.at(start, rate), frame.at(x.high, rate)];
    }
    const [start, end] = [Math.max(x.low, y.low - rate), Math.min(x.high, Math.min(this.peak, y.high) - rate)];
    return start < end ? [frame.at(start, start + rate), frame.at(end, end + rate)] : [];
  }
}

/** The level of the horizontal axis, if it has only one. */
const axisLevel = () => (choices.view === "cache-aware" ? "L1" : choices.level);

/** Every line that can be seen. @param {Roofs} roofs @param {Frame} frame */
function linesOf(roofs, frame) {
  const details = chosen().threads <= choices.threads ? data.details[choices.row] : undefined;
  // Walls that add almost nothing would lie on top of the one before.
  const walls = (details?.walls ?? []).filter((wall, index, all) =>
    (!axisLevel() || wall.roof === axisLevel()) && (all[index - 1]?.roof !== wall.roof || all[index - 1].rate > wall.rate * 1.03));
  const kinds = { roof: [...roofs.flats, ...roofs.slopes], ceiling: details?.ceilings ?? [], wall: walls };
  return Object.entries(kinds)
    .flatMap(([kind, limits]) => limits.filter((it) => it.rate > 0).map((limit) => ({ kind, limit, ends: roofs.ends(limit, kind, frame) })))
    .filter((line) => line.ends.length);
}

/** Dots never lie under the roofs for fewer threads than their rows had. */
function rowsToPlot() {
  const found = [];
  for (const row of state.plotted) {
    if (row.rate && row.threads <= choices.threads && found.push(row) === MOST_DOTS) break;
  }
  return found;
}

function drawPlot() {
  const [plot, listed] = [byId("plot"), rowsToPlot()];
  const roofs = new Roofs(listed.slice(0, MOST_LABELS));
  if (!roofs.flats.length || !roofs.slopes.length) {
    show(plot);
    return show(byId("caption"), "No plot: the machine lacks a compute roof or a bandwidth roof.");
  }
  const points = [...listed, ...listed.slice(0, MOST_LABELS).flatMap((row) => earlier.get(row.index) ?? [])].flatMap(pointsOf);
  // The scale does not depend on the chosen row, so that no click moves the dots.
  const logs = choices.zoom.length ? choices.zoom : roofs.around(points);
  for (const row of [chosen(), earlier.get(choices.row)]) {
    if (row && row.threads <= choices.threads && !points.some((it) => it.row === row)) points.push(...pointsOf(row));
  }
  const frame = new Frame(plot, logs);
  const [dots, lines] = [placeDots(points, frame), linesOf(roofs, frame)];
  Object.assign(drawn, { frame, dots });

  const mains = dots.filter((dot, index) => dots[index - 1]?.row !== dot.row);
  const places = new Map(mains.map((dot) => [dot.row.index, dot.at]));
  const steps = data.paths.flatMap((indices) => {
    const stops = indices.flatMap((index) => (places.has(index) ? [/** @type {Xy} */ (places.get(index))] : []));
    return stops.slice(1).map((to, step) => [stops[step], to]);
  });
  const labels = new Labels(frame);
  labels.taken.push(...[...lines.map((it) => it.ends), ...steps].map(([from, to]) => Box.ofLine(from, to)));
  labels.taken.push(...dots.map((dot) => new Box(dot.at, [7, 7])));
  const named = mains.filter((dot, index) => dot.row.kind !== "earlier" && (index < MOST_LABELS || dot.row === chosen()));
  named.filter((dot) => dot.row === chosen()).forEach((dot) => labels.besideDot(dot.row, dot.at));
  for (const { kind, limit, ends } of lines) {
    const hasRate = kind === "roof" && labels.besideLine(`${limit.name} ${limit.text}`, limit.roof, ends);
    if (!hasRate) labels.besideLine(limit.name, limit.roof, ends);
  }
  named.filter((dot) => dot.row !== chosen()).forEach((dot) => labels.besideDot(dot.row, dot.at));

  const hadFocus = plot.contains(document.activeElement);
  /** @param {Limit} limit */
  const isMuted = (limit) => choices.level && ![choices.level, "compute"].includes(limit.roof);
  show(plot,
    frame.draw(`Arithmetic intensity${axisLevel() && ` at ${axisLevel()}`} (FLOP/byte)`, "GFLOP/s"),
    lines.map(({ kind, limit, ends }) => path(`${kind} ${limit.roof}${isMuted(limit) ? " muted" : ""}`, ...ends)),
    dots.slice(1).map((dot, index) => dot.row === dots[index].row && path("tie muted", dots[index].at, dot.at)),
    steps.map(([from, to]) => arrow(from, to, 7)),
    dots.map((dot) => dotLines(dot, frame)),
    labels.elements,
    dots.map(dotMarker));
  plot.classList.toggle("crowded", mains.length > MOST_LABELS);
  plot.classList.toggle("zoomed", choices.zoom.length > 0);
  if (hadFocus) {
    plot.focus({ preventScroll: true });
    focusOn(plot, ".dot.chosen");
  }
  drawCaption(roofs, new Set(mains.map((dot) => dot.row)));
}

/** @param {Roofs} roofs @param {Set<Row>} shown */
function drawCaption(roofs, shown) {
  const key = roofs.slopes.map(({ roof, text }) => html("span", { class: roof }, `${"■◆▲●"[LEVELS.indexOf(roof)]} ${roof} ${text}`));
  const missing = state.plotted.length - [...shown].filter((row) => row.kind !== "earlier").length;
  const row = chosen();
  let why = "lies outside this view";
  if (!pointsOf(row).length) why = row.rate ? "has no intensity at this level" : "has no FLOPs or no time, and so no dot";
  else if (row.threads > choices.threads) why = `ran on ${row.threads} threads, more than these roofs are for`;
  show(byId("caption"),
    shown.has(row) ? key : html("span", { class: "alert" }, `The chosen row ${why}.`),
    [...shown].some((it) => it.threads < choices.threads) && html("span", {}, "Pale dots ran on fewer threads."),
    missing > 0 && html("span", {
      title: `They have no FLOPs, ran on more threads, lie outside or under other dots, or are not among the ${MOST_DOTS} longest.`,
    }, `${count(missing, "row")} not plotted.`));
}

