// A study's curves: speed-up against threads, or speed against a parameter.

/** @param {number[]} values */
function logsAround(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)].map(log);
  const margin = Math.max(0.08 * (high - low), 0.1);
  return [low - margin, high + margin];
}

/** @param {Series} series @param {Frame} frame */
function drawSeries({ name, colour, is_model, samples, marks }, frame) {
  /** @param {number} x @param {number} y */
  const at = (x, y) => frame.at(log(x), log(y));
  const dots = samples.filter(() => !is_model).map(({ x, y, low, high }) => [
    path("error", at(x, low), at(x, high)),
    svg("path", { class: "marker", d: MARKERS[3 - (colour % 4)], transform: `translate(${at(x, y).join(" ")})` },
      svg("title", {}, `${name}: ${y.toPrecision(3)} at ${x}`)),
  ]);
  const edges = marks.map(([x, cache], index) => [
    path("wall", at(x, 0), at(x, Infinity)),
    textAt(`over ${cache}`, [frame.x.pixel(log(x)) - 3, frame.top + 8 + 13 * (index + colour)], { class: "end" }),
  ]);
  return svg("g", { class: `series series-${colour % 4}` },
    path(is_model ? "ceiling" : "curve", ...samples.map(({ x, y }) => at(x, y))), edges, dots);
}

function drawCurves() {
  if (!data.curves) return;
  const { x_name, y_name, shows_ideal, series } = data.curves;
  byId("curves").hidden = false;
  const [picture, caption] = byId("curves").children;
  const samples = series.flatMap((it) => it.samples);
  const [first, last] = [series[0].samples[0], Math.max(...samples.map((it) => it.x))];
  const ideal = shows_ideal ? [[first.x, first.y], [last, (first.y * last) / first.x]] : [];
  const heights = [...samples.flatMap((it) => [it.low, it.high]), ...ideal.map((it) => it[1])];
  const frame = new Frame(picture, [...logsAround(samples.map((it) => it.x)), ...logsAround(heights)]);
  const measured = series.filter((it) => !it.is_model);
  const counts = measured[0].samples.map((it) => it.x);
  picture.ariaLabel = `${y_name} against ${x_name}`;
  show(picture,
    frame.draw(x_name, y_name, shows_ideal && counts.length <= 8 ? counts : undefined),
    shows_ideal && path("ideal faint", ...ideal.map(([x, y]) => frame.at(log(x), log(y)))),
    series.map((it) => drawSeries(it, frame)));
  show(caption,
    measured.map(({ name, colour }) => html("span", { class: `series-${colour % 4}` }, `${"●▲◆■"[colour % 4]} ${name}`)),
    shows_ideal && faint("Grey: ideal."),
    measured.length < series.length && faint("Dashed: fitted."));
}

