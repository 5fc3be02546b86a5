// Starts an installed browser. Playwright would need its own builds of Firefox.

import { execFileSync } from "node:child_process";
import puppeteer from "puppeteer-core";

/** @param {string} program `chromium` or `firefox-esr` */
export function launch(program) {
  const executablePath = execFileSync("which", [program], { encoding: "utf8" }).trim();
  if (program.startsWith("firefox")) return puppeteer.launch({ browser: "firefox", executablePath });
  const quiet = ["--disable-gpu", "--disable-quic", "--disable-component-update"];
  return puppeteer.launch({ executablePath, args: process.getuid?.() === 0 ? [...quiet, "--no-sandbox"] : quiet });
}
