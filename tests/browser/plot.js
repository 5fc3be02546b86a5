import assert from "node:assert/strict";

/** @typedef {import("./reader.js").Reader} Reader */

const CHOSEN = ".dot.chosen circle";

/** The distance between the first dot and the last. @param {Reader} reader */
async function span(reader) {
  const [first, last] = await Promise.all(["twin 5", "two threads"].map((name) => reader.one(".dot", name)));
  return Math.hypot(first.x - last.x, first.y - last.y);
}

/** The labels that a line or another label crosses, found by walking along those. @param {Reader} reader */
const crossedLabels = (reader) => reader.page.evaluate(() => {
  const labels = /** @type {SVGTextElement[]} */ ([...document.querySelectorAll("#plot .label")]);
  const lines = /** @type {SVGPathElement[]} */ ([...document.querySelectorAll("#plot :is(.roof, .ceiling, .wall)")]);
  const onLines = lines.flatMap((line) => Array.from({ length: line.getTotalLength() / 3 }, (_, step) =>
    DOMPoint.fromPoint(line.getPointAtLength(3 * step)).matrixTransform(line.getCTM() ?? undefined)));
  const onLabels = labels.map((label) => {
    const { x, y, width, height } = label.getBBox();
    return Array.from({ length: width }, (_, step) =>
      new DOMPoint(x + step, y + (height * (step % 3)) / 2).matrixTransform(label.getCTM() ?? undefined));
  });
  return labels.filter((label, index) => {
    const [{ x, y, width, height }, inverse] = [label.getBBox(), label.getCTM()?.inverse()];
    const points = [...onLines, ...onLabels.filter((_, other) => other !== index).flat()].map((it) => it.matrixTransform(inverse));
    return points.some((it) => it.x > x && it.x < x + width && it.y > y + 1 && it.y < y + height - 1);
  }).map((label) => label.textContent);
});

/** @type {import("./reader.js").Claims} */
export default {
  async "the plot zooms, pans and resets"(reader) {
    await reader.open("crowded");
    await reader.page.select("#threads", "2");
    await reader.click(".dot", "twin 5");
    const [whole, before] = [await span(reader), await reader.one(CHOSEN)];
    await reader.click("#zoom-in");
    assert.ok((await span(reader)) > 1.3 * whole);
    await reader.click("#reset");
    assert.ok(Math.abs((await span(reader)) - whole) < 1);

    const { mouse, keyboard } = reader.page;
    const start = await reader.one(CHOSEN);
    await mouse.move(start.x + 60, start.y);
    await mouse.down();
    await mouse.move(start.x + 90, start.y - 10, { steps: 2 });
    await mouse.up();
    assert.ok(Math.abs((await reader.one(CHOSEN)).x - before.x - 30) < 2);
    await reader.press("0");
    assert.ok(Math.abs((await reader.one(CHOSEN)).x - before.x) < 1);
    await keyboard.down("Shift");
    await reader.press("ArrowLeft");
    await keyboard.up("Shift");
    assert.ok((await reader.one(CHOSEN)).x > before.x + 30);
    await reader.press("0", "+");
    assert.ok((await span(reader)) > 1.3 * whole);
    await reader.press("0");
    await mouse.move(start.x, start.y);
    await mouse.wheel({ deltaY: -120 });
    await reader.page.waitForSelector("#reset:enabled");
    assert.ok((await span(reader)) > 1.1 * whole);
  },

  async "the thread count chooses the roofs and the dots"(reader) {
    await reader.open("crowded");
    assert.match(await reader.text("#caption"), /DRAM 22\.0 GB\/s/);
    assert.doesNotMatch(await reader.text(".dot"), /two threads/);
    await reader.page.select("#threads", "2");
    assert.match(await reader.text("#caption"), /DRAM 40\.0 GB\/s/);
    assert.match(await reader.text(".dot"), /two threads/);
  },

  async "a click on any dot or label chooses its own row"(reader) {
    await reader.open("crowded");
    await reader.click(".dot.chosen");
    const dots = await reader.all(".dot circle");
    assert.equal(dots.length, 8);
    for (const { x, y, row } of dots) {
      await reader.page.mouse.click(x, y);
      assert.equal((await reader.one("tr.chosen")).row, row);
    }
    const label = await reader.one(".label.name", "twin");
    await reader.page.mouse.click(label.x, label.y);
    assert.equal(await reader.text("h2"), label.text);
  },

  async "the keyboard reaches every dot"(reader) {
    await reader.open("crowded");
    await reader.page.focus("#zoom-out");
    await reader.press("Tab");
    const [dots, reached] = [await reader.all(".dot"), new Set()];
    for (const _ of dots) {
      await reader.press("ArrowRight");
      reached.add((await reader.one(".dot.chosen:focus")).row);
    }
    assert.deepEqual(reached, new Set(dots.map((dot) => dot.row)));
  },

  async "a dot and its row are on the screen together"(reader) {
    await reader.open("application");
    const last = (await reader.all(".dot")).at(-1);
    await reader.click(`.dot[data-row="${last?.row}"]`);
    assert.ok(await reader.isOnScreen(`tr.chosen[data-row="${last?.row}"]`));
    await reader.click("#table tbody tr", "Hourglass");
    assert.ok(await reader.isOnScreen(".dot.chosen"));
  },

  async "labels are clear of the lines and of each other"(reader) {
    for (const name of ["application", "source"]) {
      await reader.open(name);
      assert.ok((await reader.all(".label.name")).length > 0 && (await reader.all(".label.DRAM")).length > 0);
      assert.deepEqual(await crossedLabels(reader), []);
    }
  },

  async "a bounded rate has a hollow dot with an arrow"(reader) {
    await reader.open("crowded");
    await reader.click("#table .name", "bounded");
    assert.match(await reader.text(".dot.chosen.hollow"), /bounded: >1\.43 GFLOP\/s/);
    assert.ok((await reader.one(".lines.chosen .arrow")).top < (await reader.one(CHOSEN)).top);
    assert.doesNotMatch(await reader.text("#caption"), /chosen row/);
    await reader.click("#table .name", "untimed");
    assert.match(await reader.text("#caption"), /no FLOPs or no time/);
  },

  async "each view has its levels"(reader) {
    await reader.open("filtered");
    const levels = () => reader.page.$$eval(".dot.chosen", (dots) => dots.map((dot) => dot.classList[1]).sort().join());
    await reader.page.select("#view", "cache-aware");
    assert.equal(await levels(), "L1");
    await reader.page.select("#view", "hierarchical");
    assert.equal(await levels(), "DRAM,L1,L2,L3");
    await reader.page.select("#level", "L2");
    assert.equal(await levels(), "L2");
  },
};
