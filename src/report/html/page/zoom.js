// Zooms and pans the plot, and chooses its dots, by pointer and by key.

const ZOOM_STEP = 1.5;
/** In pixels: how far from a dot a click still means it, and how far a click may slip. */
const [REACH, SLIP] = [16, 4];

/** @param {number[]} logs */
const isSoundZoom = ([left, right, bottom, top]) =>
  [left, right, bottom, top].every((it) => Math.abs(it) < 15) && right - left > 0.05 && top - bottom > 0.05;

/** @param {number[]} logs */
function setZoom(logs) {
  if (logs.length && !isSoundZoom(logs)) return;
  choices.zoom = logs.map((it) => Number(it.toFixed(4)));
  drawPlot();
  control("reset").disabled = !logs.length;
  writeAddress();
}

/** Keeps the `centre` where it is: by default the chosen dot. @param {number} factor @param {Xy} [centre] */
function zoomBy(factor, centre = drawn.dots.find((dot) => dot.row === chosen())?.truth) {
  if (!drawn.frame) return;
  setZoom([drawn.frame.x, drawn.frame.y].flatMap(({ low, high, start, end }, index) => {
    const fixed = low + (high - low) * (centre ? clamp((centre[index] - start) / (end - start), 0, 1) : 0.5);
    return [low, high].map((it) => fixed + (it - fixed) / factor);
  }));
}

/** @param {Frame} frame @param {Xy} pixels that the dots move */
function pan(frame, pixels) {
  setZoom([frame.x, frame.y].flatMap(({ low, high, start, end }, index) =>
    [low, high].map((it) => it - (pixels[index] * (high - low)) / (end - start))));
}

/** Moves a zoomed plot to the chosen row's dot, if that is outside. */
function panToChosen() {
  const [point] = pointsOf(chosen());
  if (!choices.zoom.length || !point) return;
  const logs = [point.x, point.y].map(logOf).flatMap((wanted, index) => {
    const [low, high] = choices.zoom.slice(2 * index);
    return wanted < low || wanted > high ? [wanted - (high - low) / 2, wanted + (high - low) / 2] : [low, high];
  });
  if (isSoundZoom(logs)) choices.zoom = logs;
}

/** @param {MouseEvent} event @returns {Xy} */
function pointerAt(event) {
  const { left, top } = byId("plot").getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

/** An old dot stands for the row that its arrow leads to. @param {Row} row */
const present = (row) => (row.kind === "earlier" ? rows[data.paths.find(([old]) => old === row.index)?.[1] ?? 0] : row);

/** A label's row, or else that of the nearest dot, whichever is on top. @param {MouseEvent} event */
function rowAt(event) {
  const label = closest(event, ".label[data-row]");
  if (label) return rows[Number(label.dataset.row)];
  const at = pointerAt(event);
  const near = drawn.dots.filter((dot) => distance(dot.at, at) <= REACH);
  return near.sort((a, b) => distance(a.at, at) - distance(b.at, at))[0]?.row;
}

/** @param {KeyboardEvent} event */
function plotKey(event) {
  /** @type {Record<string, Xy | undefined>} */
  const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  const direction = arrows[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (direction && event.shiftKey && drawn.frame) pan(drawn.frame, [-40 * direction[0], -40 * direction[1]]);
  else if (direction) {
    const order = [...new Set(drawn.dots.map((dot) => present(dot.row)))];
    const next = order.at((order.indexOf(chosen()) + direction[0] + direction[1]) % order.length);
    if (next) choose(next, { keepsRoofs: true });
  } else if (["+", "="].includes(event.key)) zoomBy(ZOOM_STEP);
  else if (event.key === "-") zoomBy(1 / ZOOM_STEP);
  else if (event.key === "0") setZoom([]);
  else return;
  event.preventDefault();
}

function connectPlot() {
  const plot = byId("plot");
  /** @type {{from: Xy, frame: Frame, row?: Row, hasMoved: boolean} | undefined} */
  let press;
  plot.onpointerdown = (event) => {
    if (event.button || !drawn.frame) return;
    press = { from: pointerAt(event), frame: drawn.frame, row: rowAt(event), hasMoved: false };
    plot.setPointerCapture(event.pointerId);
  };
  plot.onpointermove = (event) => {
    if (!press) return;
    const [at, { from, frame }] = [pointerAt(event), press];
    press.hasMoved ||= distance(at, from) > SLIP;
    // Until it is zoomed, a finger on the plot scrolls the page.
    if (press.hasMoved && (event.pointerType !== "touch" || choices.zoom.length)) pan(frame, [at[0] - from[0], at[1] - from[1]]);
  };
  plot.onpointerup = () => {
    if (press?.row && !press.hasMoved) choose(present(press.row), { keepsRoofs: true });
    press = undefined;
  };
  plot.onpointercancel = () => (press = undefined);
  plot.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(ZOOM_STEP ** clamp(-event.deltaY / 120, -1, 1), pointerAt(event));
  }, { passive: false });
  plot.onkeydown = plotKey;
  byId("zoom-in").onclick = () => zoomBy(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
  byId("reset").onclick = () => setZoom([]);
}

