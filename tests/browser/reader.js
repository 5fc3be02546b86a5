// Uses a page as a reader does: with real clicks and keys, and by what is on the screen.

import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** @typedef {{left: number, top: number, right: number, bottom: number, x: number, y: number, text: string, row: string}} Seen */

export class Reader {
  /** @param {import("puppeteer-core").Page} page @param {string} directory @param {Record<string, string>} printed */
  constructor(page, directory, printed) {
    this.page = page;
    this.directory = directory;
    /** What the terminal shows in place of each page. */
    this.printed = printed;
    this.visits = 0;
  }

  /** @param {string} name */
  async open(name) {
    // With the same address, the page would not load anew.
    await this.page.goto(`${pathToFileURL(join(this.directory, `${name}.html`))}?${this.visits++}`);
    await this.settle();
  }

  settle() {
    return this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  }

  /** `x` and `y` are the centre. @param {string} selector @returns {Promise<Seen[]>} */
  all(selector) {
    return this.page.evaluate((selector) => [...document.querySelectorAll(selector)].map((element) => {
      const { left, top, right, bottom } = element.getBoundingClientRect();
      const text = (element instanceof HTMLElement ? element.innerText : element.textContent) ?? "";
      const row = element.closest("[data-row]")?.getAttribute("data-row") ?? "";
      return { left, top, right, bottom, x: (left + right) / 2, y: (top + bottom) / 2, text, row };
    }), selector);
  }

  /** @param {string} selector */
  async one(selector, text = "") {
    const found = (await this.all(selector)).find((it) => it.text.includes(text));
    assert.ok(found, `no ${selector} with "${text}"`);
    return found;
  }

  /** @param {string} selector */
  async texts(selector) {
    return (await this.all(selector)).map((it) => it.text);
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join(" ").replace(/\s+/g, " ");
  }

  names() {
    return this.texts("#table .name");
  }

  /** @param {string} title */
  column(title) {
    return this.texts(`#table td[data-title="${title}"]`);
  }

  /** Scrolls only if it is not on the screen. @param {string} selector */
  async click(selector, text = "") {
    await this.page.evaluate((selector, text) => [...document.querySelectorAll(selector)]
      .find((it) => it.textContent?.includes(text))?.scrollIntoView({ block: "center" }), selector, text);
    const { x, y } = await this.one(selector, text);
    await this.page.mouse.click(x, y);
  }

  /** @param {import("puppeteer-core").KeyInput[]} keys */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** @param {string} text */
  async filter(text) {
    await this.page.$eval("input#filter", (field) => (field.focus(), field.select()));
    await this.page.keyboard.type(text);
  }

  /** Whether nothing hides its centre, and that is within the window. @param {string} selector */
  isOnScreen(selector) {
    return this.page.$eval(selector, (element) => {
      const { left, top, width, height } = element.getBoundingClientRect();
      return element.contains(document.elementFromPoint(left + width / 2, top + height / 2));
    });
  }
}

/** @typedef {Record<string, (reader: Reader) => Promise<void>>} Claims */
