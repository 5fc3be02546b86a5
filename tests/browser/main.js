// node main.js BROWSER RPROF DIRECTORY: checks every claim at a desktop's width and at a phone's.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.js";
import page from "./page.js";
import { writePages } from "./pages.js";
import plot from "./plot.js";
import { Reader } from "./reader.js";
import table from "./table.js";

const SCREENS = { desktop: { width: 1400, height: 900 }, phone: { width: 390, height: 800 } };

const [program, rprof, directory] = process.argv.slice(2);
const printed = writePages(rprof, directory);
const browser = await launch(program);
after(() => browser.close());

const reader = new Reader(await browser.newPage(), directory, printed);
reader.page.setDefaultTimeout(60_000);
/** @type {unknown[]} */
const errors = [];
reader.page.on("pageerror", (error) => errors.push(error));

for (const [screen, size] of Object.entries(SCREENS)) {
  for (const [claim, check] of Object.entries({ ...plot, ...table, ...page })) {
    test(`${screen}: ${claim}`, async () => {
      if (reader.page.viewport()?.width !== size.width) await reader.page.setViewport(size);
      await check(reader);
      assert.deepEqual(errors.splice(0), []);
    });
  }
}
