// node timing.js BROWSER PAGE: prints the seconds from each action to the frame that shows it, as JSON.

import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const [program, file] = process.argv.slice(2);
const browser = await launch(program);
try {
  const page = await browser.newPage();
  await page.setViewport({ width: 1400, height: 900 });
  /** @type {[string, number][]} */
  const times = [];
  /** @param {string} name @param {() => Promise<unknown>} action @param {RegExp} count that the table must then show */
  const time = async (name, action, count) => {
    const began = performance.now();
    await action();
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
    times.push([name, (performance.now() - began) / 1000]);
    const text = await page.$eval("#count", (it) => it.textContent ?? "");
    if (!count.test(text)) throw new Error(`after "${name}" the table has ${text}`);
  };
  const all = /of 10\d,\d{3} rows/;
  await time("open", () => page.goto(pathToFileURL(file).href), /rows/);
  await time("list all rows", () => page.select("#kind", ""), all);
  for (const title of ["GFLOP/s", "name", "limit"]) {
    await page.focus(`#table button[value="${title}"]`);
    await time(`sort by ${title}`, () => page.keyboard.press("Enter"), all);
  }
  await page.focus("#filter");
  for (const digit of ["4", "2"]) await time(`filter by one more digit, ${digit}`, () => page.keyboard.type(digit), /of \d?\d,\d{3} rows/);
  console.log(JSON.stringify(times));
} finally {
  await browser.close();
}
