// The tree as a flame graph, with callers above what they call.

/** `left` and `width` are shares of the graph. @typedef {{node: TreeNode, left: number, width: number, depth: number}} Bar */

const NARROWEST_BAR = 0.002;
const BAR_HEIGHT = 22;

/** @param {TreeNode} node */
const amount = (node) => (choices.measure === "flops" ? node.flops : node.seconds);

/** Each level from left to right, the top one first. */
function flameBars() {
  const root = rows[choices.root]?.node;
  /** @type {Bar[]} */
  const bars = [];
  /** @param {TreeNode[]} children @param {number} whole @param {number} left @param {number} room @param {number} depth */
  const add = (children, whole, left, room, depth) => {
    // The times of threads that run side by side can add up to more than their parent's.
    const scale = room / Math.max(whole, children.reduce((sum, node) => sum + amount(node), 0));
    for (const node of [...children].sort((a, b) => amount(b) - amount(a))) {
      const width = amount(node) * scale;
      if (width >= NARROWEST_BAR) bars.push({ node, left, width, depth });
      left += width;
    }
  };
  add(root ? [root] : roots, 0, 0, 1, 0);
  for (const { node, left, width, depth } of bars) add(node.children, amount(node), left, width, depth + 1);
  return bars;
}

function listFlame() {
  state.listed = state.plotted = flameBars().map((bar) => bar.node.row);
}

function drawFlame() {
  const [flame, bars] = [byId("flame"), flameBars()];
  const tabStop = state.listed.includes(chosen()) ? chosen() : state.listed[0];
  const hadFocus = flame.contains(document.activeElement);
  /** @param {Bar} bar */
  const button = ({ node: { row }, left, width, depth }) => {
    const figure = choices.measure === "flops" ? `${row.cell("GFLOP")} GFLOP` : row.cell("time");
    const text = `${row.kind === "loop" ? `loop${row.place || ` in ${row.name}`}` : row.label} (${figure})`;
    return html("button", {
      type: "button",
      class: `${row.kind}${row === chosen() ? " chosen" : ""}`,
      "data-row": row.index,
      tabindex: row === tabStop ? 0 : -1,
      title: text,
      style: `left: ${100 * left}%; width: ${100 * width}%; top: ${depth * BAR_HEIGHT}px`,
    }, text);
  };
  show(flame, bars.length ? bars.map(button) : faint("Nothing here has any."));
  flame.style.height = `${((bars.at(-1)?.depth ?? 0) + 1) * BAR_HEIGHT}px`;
  if (hadFocus) focusOn(flame, "[tabindex='0']");
  control("leave").disabled = choices.root < 0;
}

/** @param {number} index of the row that is to fill the graph */
function zoomFlame(index) {
  choices.root = index;
  refresh();
}

/** @param {KeyboardEvent} event */
function flameKey(event) {
  const [bars, row] = [flameBars(), rows[Number(closest(event, "button")?.dataset.row)]];
  const index = bars.findIndex((bar) => bar.node.row === row);
  /** @type {Record<string, Bar | undefined>} */
  const moves = {
    ArrowLeft: bars[index - 1],
    ArrowRight: bars[index + 1],
    ArrowUp: bars.find((bar) => bar.node === row.node?.parent),
    ArrowDown: bars.find((bar) => bar.node.parent === row.node),
  };
  if (event.key === "Escape") zoomFlame(-1);
  if (!(event.key in moves)) return;
  event.preventDefault();
  choose(moves[event.key]?.node.row ?? row);
}

function connectFlame() {
  byId("flame").onclick = (event) => {
    const row = rows[Number(closest(event, "button")?.dataset.row)];
    // The first click replaces the bar, so the browser sends no event for a double one.
    if (row && event.detail === 2) zoomFlame(row.index);
    else if (row) choose(row);
  };
  byId("flame").onkeydown = flameKey;
  byId("enter").onclick = () => zoomFlame(choices.row);
  byId("leave").onclick = () => zoomFlame(-1);
}

