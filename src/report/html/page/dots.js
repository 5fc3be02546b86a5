// A row's dots, and their places on the plot.

/** @typedef {{row: Row, level: number, x: Span, y: Span}} Point */
/** `at` is where it is drawn, and `truth` where it lies. @typedef {Point & {at: Xy, truth: Xy, arrow: Xy}} Dot */

const MARKERS = [
  "M-4 -4H4V4H-4Z",
  "M0 -5.5L5.5 0L0 5.5L-5.5 0Z",
  "M0 -5.5L5.3 4H-5.3Z",
  "M-4.7 0a4.7 4.7 0 1 0 9.4 0a4.7 4.7 0 1 0 -9.4 0",
];
const DOT_DISTANCE = 10;

/** Where a dot may move to get clear of others, the nearest first. @type {Xy[]} */
const STEPS_ASIDE = [1, 8, 14].flatMap((places, ring) => Array.from({ length: places }, (_, place) => {
  const [angle, distance] = [(2 * Math.PI * (place + 0.5)) / places, ring * (DOT_DISTANCE + 1)];
  return /** @type {Xy} */ ([distance * Math.cos(angle), distance * Math.sin(angle)]);
}));

/** @param {Span} span */
const logOf = (span) => log(span[0] ?? Infinity);

/** @param {Xy} a @param {Xy} b */
const distance = (a, b) => Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2);

/** The first stands for the row. @param {Row} row @returns {Point[]} */
function pointsOf(row) {
  let levels = [row.level ?? 0];
  if (choices.view === "cache-aware") levels = [0];
  if (choices.view === "hierarchical") {
    levels = choices.level ? [LEVELS.indexOf(choices.level)] : [...new Set([...levels, 0, 1, 2, 3])];
  }
  return levels.flatMap((level) => {
    const [x, y] = [row.intensities[level], row.rate];
    return x && y ? [{ row, level, x, y }] : [];
  });
}

/** Leaves out those with no room, and those that zooming has put outside. @param {Point[]} points @param {Frame} frame */
function placeDots(points, frame) {
  /** @type {Dot[]} */
  const dots = [];
  for (const point of points) {
    const [logX, logY] = [logOf(point.x), logOf(point.y)];
    const [right, up] = [frame.x.side(logX), frame.y.side(logY)];
    if (choices.zoom.length && ((right && logX < Infinity) || up)) continue;
    const truth = frame.at(logX, logY);
    const near = dots.filter((dot) => distance(dot.at, truth) < 4 * DOT_DISTANCE);
    const places = STEPS_ASIDE.map(([dx, dy]) => /** @type {Xy} */ ([truth[0] + dx, truth[1] + dy]));
    const free = places.find((place) =>
      place[0] <= frame.right && place[1] >= frame.top && near.every((dot) => distance(dot.at, place) >= DOT_DISTANCE));
    // Moved aside, an old dot would show a change that there was not.
    if (point.row.kind === "earlier" && free !== places[0]) continue;
    const at = free ?? (point.row === chosen() ? truth : undefined);
    if (at) dots.push({ ...point, at, truth, arrow: [right || point.x[3], -(up || point.y[3])] });
  }
  return dots;
}

/** @param {Xy} from @param {Xy} to @param {number} clearance */
function arrow(from, to, clearance) {
  const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
  /** @param {Xy} start @param {number} length @returns {Xy} */
  const back = ([x, y], length, turn = 0) => [x - length * Math.cos(angle + turn), y - length * Math.sin(angle + turn)];
  const tip = back(to, clearance);
  return path("arrow", from, tip, back(tip, 6, 0.5), tip, back(tip, 6, -0.5));
}

/** What goes beneath all markers. @param {Dot} dot @param {Frame} frame */
function dotLines({ row, level, x, y, at, truth, arrow: [dx, dy] }, frame) {
  return svg("g", { class: `lines ${LEVELS[level]}${row === chosen() ? " chosen" : ""}` },
    distance(at, truth) > 0 && path("aside", truth, at),
    (dx !== 0 || dy !== 0) && arrow(at, [at[0] + 15 * dx, at[1] + 15 * dy], 0),
    !dx && path("error", [frame.x.pixel(log(x[1])), truth[1]], [frame.x.pixel(log(x[2])), truth[1]]),
    !dy && path("error", [truth[0], frame.y.pixel(log(y[1]))], [truth[0], frame.y.pixel(log(y[2]))]));
}

/** @param {Dot} dot */
function dotMarker({ row, level, at, arrow: [dx, dy] }) {
  const isEarlier = row.kind === "earlier";
  const classes = [
    "dot",
    LEVELS[level],
    dx || dy || isEarlier ? "hollow" : "",
    row === chosen() ? "chosen" : "",
    row.threads < choices.threads ? "fewer" : "",
  ];
  const title = `${row.name}${row.place}${isEarlier ? " in the old run" : ""}: ${row.cell("GFLOP/s")} GFLOP/s ` +
    `on ${count(row.threads, "thread")}, at its ${LEVELS[level]} intensity`;
  const attributes = { class: classes.join(" "), "data-row": row.index, role: "button", tabindex: -1 };
  return svg("g", { ...attributes, transform: `translate(${at.join(" ")})` },
    svg("title", {}, title),
    svg("path", { class: "marker", d: MARKERS[level] }),
    svg("circle", { r: 7.5 }));
}

