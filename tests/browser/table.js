import assert from "node:assert/strict";
import { HOSTILE } from "./pages.js";

/** @param {string} cell */
const numberIn = (cell) => parseFloat(cell.replace(/^[~<>]/, "")) * (cell.endsWith(" s") ? 1000 : 1);

/** @type {import("./reader.js").Claims} */
export default {
  async "columns sort by what they show, with the unknown last"(reader) {
    await reader.open("crowded");
    for (const title of ["time", "GFLOP/s", "GB/s"]) {
      for (const sign of [-1, 1]) {
        await reader.page.focus(`#table button[value="${title}"]`);
        await (sign < 0 ? reader.click(`#table button[value="${title}"]`) : reader.press("Enter"));
        const cells = await reader.column(title);
        assert.equal(cells.pop(), "-");
        assert.ok(cells.some((cell) => /^[<>]/.test(cell)));
        assert.deepEqual(cells.map(numberIn), cells.map(numberIn).sort((a, b) => sign * (a - b)));
      }
    }
    await reader.click('#table button[value="name"]');
    assert.deepEqual((await reader.names()).slice(0, 3), [HOSTILE, "bounded", "fast copy"]);
    await reader.click('#table button[value="limit"]');
    const limits = await reader.column("limit");
    assert.ok(limits[0] !== "unknown" && limits.at(-1) === "unknown");
  },

  async "long names are whole, and pages turn"(reader) {
    await reader.open("crowded");
    await reader.page.select("#kind", "function");
    assert.equal((await reader.names())[0], "PairLJCharmmCoulLongOpt::evaluate_interactions_of_neighbours_0");
    const cut = await reader.page.$$eval("#table tbody th", (cells) =>
      cells.filter((it) => it.scrollWidth > it.clientWidth || it.clientWidth < 250).length);
    assert.equal(cut, 0);
    assert.ok((await reader.all(".dot")).length <= 301);
    assert.equal(await reader.text("#count"), "1 to 100 of 1,200 rows");
    await reader.click("#next");
    assert.match(await reader.text("#count"), /^101 to 200/);
  },

  async "the arrow keys move through the rows, and across pages"(reader) {
    await reader.open("crowded");
    await reader.page.select("#kind", "function");
    await reader.click("#table .name");
    await reader.press("ArrowDown", "ArrowDown", "ArrowUp");
    assert.match(await reader.text("h2"), /_1$/);
    await reader.press("End");
    assert.match(await reader.text("tr.chosen:focus .name"), /_1199$/);
    assert.ok(await reader.isOnScreen("tr.chosen"));
    assert.match(await reader.text("#details"), /write a page with --filter/);
  },

  async "the filter takes spaces and directories"(reader) {
    await reader.open("crowded");
    await reader.filter("COPY ");
    assert.deepEqual(await reader.names(), ["slow copy", "fast copy"]);
    await reader.page.select("#kind", "function");
    await reader.filter("/odd/");
    assert.equal(await reader.text("#count"), "1 to 100 of 600 rows");
    await reader.filter("zz");
    assert.equal(await reader.text("#count"), "No row matches.");
  },

  async "the tree opens and closes, and each open node has a dot"(reader) {
    await reader.open("tree");
    await reader.click("#tabs button", "Call tree");
    assert.deepEqual(await reader.names(), ["main", "solve", "sweep", HOSTILE]);
    assert.equal((await reader.all(".dot")).length, 4);
    await reader.click('tr[aria-expanded="false"] .toggle');
    assert.match(await reader.text(".dot"), /inner/);
    await reader.click("#table .name", "solve");
    await reader.press("ArrowLeft");
    assert.deepEqual(await reader.names(), ["main", "solve", HOSTILE, "inner"]);
    await reader.press("ArrowRight", "ArrowRight");
    assert.match(await reader.text(".dot.chosen"), /^sweep/);
    await reader.click("#collapse");
    assert.deepEqual([await reader.names(), await reader.text("h2")], [["main"], "main"]);
  },

  async "the flame graph is by time or by FLOPs"(reader) {
    await reader.open("tree");
    await reader.click("#tabs button", "Flame graph");
    const share = async () => {
      const [part, whole] = [await reader.one("#flame button", "solve"), await reader.one("#flame")];
      return ((part.right - part.left) / (whole.right - whole.left)).toFixed(2);
    };
    assert.equal(await share(), "0.60");
    await reader.page.select("#measure", "flops");
    assert.equal(await share(), "0.20");
    await reader.click("#flame button", "main");
    await reader.press("ArrowDown", "ArrowRight");
    assert.match(await reader.text(".dot.chosen"), /^solve/);
    await reader.click("#enter");
    assert.equal(await share(), "1.00");
  },
};
