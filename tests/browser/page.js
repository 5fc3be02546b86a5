import assert from "node:assert/strict";
import { HOSTILE } from "./pages.js";

/** @param {string} text */
const unwrapped = (text) => text.replaceAll("`", "").replace(/\s+/g, " ").trim();

/** The terminal's tables and notes, line by line, without its plots and its key. @param {string} printed */
function linesToSay(printed) {
  const blocks = printed.split("\n\n").filter((block) => !block.includes("┤"));
  const lines = blocks.flatMap((block) => block.replace(/^ {2}\| /gm, "").replace(/\n {2}/g, " ").split("\n"));
  return lines.filter((line) => line && !line.startsWith("key:")).map(unwrapped);
}

/** @type {import("./reader.js").Claims} */
export default {
  async "the page opens on the terminal's answer"(reader) {
    await reader.open("application");
    const answer = unwrapped(reader.printed.application.split("\n\n")[1]);
    assert.match(answer, /GFLOP\/s.*Next step/);
    assert.ok((await reader.text("#answer")).includes(answer));
    assert.ok(await reader.isOnScreen("#answer p"));
  },

  async "warnings are at the top, with their commands as code, and users' text stays text"(reader) {
    await reader.open("crowded");
    assert.ok(await reader.isOnScreen("#answer .alert"));
    assert.ok((await reader.text("#answer .alert")).includes(`Use rprof run --twice on ${HOSTILE}.`));
    assert.equal(await reader.text("#answer code"), "rprof run --twice");
    assert.equal(await reader.text("h2"), HOSTILE);
    assert.doesNotMatch(await reader.text("body"), /`/);
    const harm = await reader.page.evaluate(() =>
      ["ran" in window, document.querySelectorAll("img, [src], [href]").length, performance.getEntriesByType("resource").length]);
    assert.deepEqual(harm, [false, 0, 0]);
  },

  async "a row has its source lines and instructions with their figures"(reader) {
    await reader.open("source");
    assert.ok((await reader.text("#details mark")).includes(HOSTILE));
    assert.match(await reader.text("#details .counts"), /an iteration .*f64 .* all instructions \S+ \d/);
    assert.match(await reader.text("#details"), /Advice.*Ceilings.*Walls.*compulsory.*Mix.*f64 100%/i);
    assert.ok((await reader.all("#plot .ceiling")).length > 0 && (await reader.all("#plot .wall")).length > 0);
    await reader.click("#details summary", "instructions");
    assert.match(await reader.text("#details details pre"), /address count line instruction [0-9a-f]+ [\d.]+M \d+ /);
    await reader.click("#details pre button", "of the run");
    assert.match(await reader.text("#details p"), /^place kernel\.c:\d+/);
  },

  async "a filtered page says so"(reader) {
    await reader.open("filtered");
    assert.match(await reader.text("#answer"), /filtered: this page has only the rows that match "triad"/);
  },

  async "a reload keeps the choices"(reader) {
    await reader.open("crowded");
    const paper = () => reader.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await reader.click("#theme");
    await reader.filter("tw");
    await reader.click('#table button[value="name"]');
    await reader.click("#table .name", "twin 3");
    await reader.click("#zoom-in");
    const look = async () => [await reader.names(), await reader.text("h2"), await reader.text(".tick"), await paper()];
    const before = await look();
    await reader.page.reload();
    await reader.settle();
    assert.deepEqual(await look(), before);
    assert.ok(before[1] === "twin 3" && before[3] !== light);
  },

  async "a tuning page opens on the best, and keeps failures and interruptions"(reader) {
    await reader.open("interrupted");
    assert.match(await reader.text("#answer"), /partial: .*interrupted.*The best setting is block=64, 14\.2 times/);
    assert.equal(await reader.text("h2"), "solve block=64");
    assert.match(await reader.text("tr.marked"), /^block=64 best/);
    assert.match(await reader.text("#before"), /failed: block=48: exit status 3 block must divide 512/);
  },

  async "a scaling page has its curves, in order, under the right roofs"(reader) {
    await reader.open("scale");
    assert.deepEqual((await reader.names()).slice(0, 3), [1, 2, 4].map((threads) => `triad threads=${threads}`));
    assert.match(await reader.text("#curves text"), /threads speed-up/);
    assert.match(await reader.text("#curves .marker"), /triad: 1\.91 at 2/);
    assert.match(await reader.text(".dot"), /on 2 threads/);
    assert.match(await reader.text("#caption"), /DRAM 59\.7 GB\/s/);
    await reader.page.select("#threads", "1");
    assert.doesNotMatch(await reader.text(".dot"), /on 2 threads/);
  },

  async "a study's page says all that the terminal says"(reader) {
    for (const name of ["tune", "scale", "sweep"]) {
      await reader.open(name);
      await reader.page.addStyleTag({ content: ".tag { display: none } .blocks thead th + th { display: block }" });
      const page = await reader.text("body");
      const lines = linesToSay(reader.printed[name]);
      assert.ok(lines.length > 8);
      assert.deepEqual(lines.filter((line) => !page.includes(line)), []);
    }
  },

  async "the slowest rank and the chosen format are marked in real tables"(reader) {
    await reader.open("ranks");
    assert.match(await reader.text("table tr.marked"), /^total slowest 0 .* solve slowest 0 /);
    assert.deepEqual(await reader.all(".blocks pre"), []);
    await reader.open("spmv");
    assert.match(await reader.text("#answer"), /^chosen: ell width 12/);
    assert.match(await reader.text("tr.marked"), /^ell width 12 chosen 241 kB 1\.00 10\.3 us/);
    assert.equal(await reader.text("h2"), "ell");
  },

  async "a diff has its changes, and an arrow from each old dot"(reader) {
    await reader.open("diff");
    assert.match(await reader.text("#answer"), /The run went from .* largest change is in triad, from 360 ms to 180 ms/);
    await reader.click(".dot", "triad in the old run");
    assert.equal(await reader.text('tr.chosen [data-title="time vs old"]'), "-50%");
    assert.ok((await reader.one(".dot", "triad in the old run")).y > (await reader.one(".dot.chosen")).y + 10);
    assert.ok((await reader.all("#plot > .arrow")).length > 0);
    assert.match(await reader.text(".blocks"), /triad 360 ms 180 ms -50% =/);
  },

  async "nothing is cut off, and the plots' text can be read"(reader) {
    for (const name of ["application", "ranks", "scale", "diff"]) {
      await reader.open(name);
      const width = await reader.page.evaluate(() => document.documentElement.clientWidth);
      assert.deepEqual((await reader.all(".figures :is(th, td), svg, select")).filter((it) => it.right > width), []);
      assert.equal(await reader.page.evaluate(() => document.documentElement.scrollWidth), width);
      assert.deepEqual((await reader.all("svg .tick")).filter((it) => it.bottom - it.top < 11), []);
    }
  },
};
