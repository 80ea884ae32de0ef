// Opens a report page as a file. Arguments: Chromium, the page, a folder for screenshots.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, file] = process.argv.slice(2);
export const folder = process.argv[4];
export const address = pathToFileURL(file).href;
const browser = await chromium.launch({ executablePath });
const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, permissions: ["clipboard-read", "clipboard-write"] });
export const page = await context.newPage();
const trouble = [];
page.on("pageerror", (error) => trouble.push(error.message));
page.on("request", (request) => request.url().startsWith("file:") || trouble.push(request.url()));
await page.goto(address);

export const text = (selector) => page.locator(selector).first().textContent();

export async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export async function close() {
  assert.deepEqual(trouble, []);
  await browser.close();
}
