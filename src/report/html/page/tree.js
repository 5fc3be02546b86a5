// The call tree: which nodes are open, and so listed.

/**
 * @typedef {object} TreeNode
 * @property {Row} row
 * @property {TreeNode | undefined} parent
 * @property {TreeNode[]} children the longest first
 * @property {number} depth
 * @property {number} seconds
 * @property {number} flops
 * @property {boolean} isOpen
 */

/** At first, the nodes are open that have this share of the time. */
const OPEN_SHARE = 0.1;

/** @type {TreeNode[]} */
const nodes = [];
for (const [index, above, seconds, flops] of data.tree) {
  const parent = above === null ? undefined : nodes[above];
  const node = { row: rows[index], parent, children: [], depth: parent ? parent.depth + 1 : 0, seconds, flops, isOpen: false };
  nodes.push(node);
  node.row.node = node;
  parent?.children.push(node);
}
const roots = nodes.filter((node) => !node.parent);
{
  const whole = roots.reduce((sum, node) => sum + node.seconds, 0);
  for (const list of [roots, ...nodes.map((node) => node.children)]) list.sort((a, b) => b.seconds - a.seconds);
  for (const node of nodes) node.isOpen = node.seconds >= OPEN_SHARE * whole;
}

function openRows() {
  const listed = [];
  const waiting = [...roots].reverse();
  for (let node = waiting.pop(); node; node = waiting.pop()) {
    listed.push(node.row);
    if (node.isOpen) [...node.children].reverse().forEach((child) => waiting.push(child));
  }
  return listed;
}

/** @param {Row} row */
function reveal(row) {
  for (let node = row.node?.parent; node; node = node.parent) node.isOpen = true;
}

/** Closing a node that hides the chosen row chooses it instead. @param {TreeNode[]} changed @param {boolean} isOpen */
function setOpen(changed, isOpen) {
  changed.forEach((node) => (node.isOpen = isOpen));
  for (let node = chosen().node?.parent; node; node = node.parent) {
    if (!node.isOpen) choices.row = node.row.index;
  }
  refresh();
}

/** Right opens a node or enters it, and left closes it or leaves it. @param {TreeNode} node @param {boolean} isRight */
function stepInTree(node, isRight) {
  const next = isRight ? node.children[0] : node.parent;
  if (node.children.length && node.isOpen !== isRight) setOpen([node], isRight);
  else if (next) choose(next.row);
}

/** The longest of some rows that is the same code as `row`. @param {Row} row @param {Row[]} among */
function counterpart(row, among) {
  const same = among.filter((it) => it.whole === row.whole && it.line === row.line && it.file === row.file);
  return same.sort((a, b) => (b.numbers[0] ?? 0) - (a.numbers[0] ?? 0))[0];
}

