// Uses the large report page of tests/it/report.rs by keyboard.
import assert from "node:assert/strict";
import { close, folder, page, press, text } from "./page.js";

assert.equal(await text("#count"), "2,001 of 2,001 findings");
assert.equal(await text("#list .badge"), "critical");
await press("/", "ArrowDown", "End");
assert.match(await text("#list [aria-selected=true]"), /high/);

await press("/");
await page.keyboard.type("OP1234 sigfpe");
assert.equal(await text("#count"), "1 of 2,001 findings");
await press("Enter", "Enter", "Tab", "Tab", "Tab", "Enter");
await page.getByRole("button", { name: "Copied" }).waitFor();
assert.match(await page.evaluate(() => navigator.clipboard.readText()), /torch\.op1234\(\)/);
assert.match(await text("#detail table"), /torch 2\.5\.1.*torch\.op1234.*fails/);
assert.equal(await page.locator("#family li").count(), 2);

await page.fill("#search", "");
await page.selectOption("#severity", "critical");
assert.match(await text("#detail h2"), /<\/script><img src=x onerror=/);
assert.equal(await page.locator("img").count(), 0);

const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
assert.equal(await background(), "rgb(255, 255, 255)");
await page.screenshot({ path: `${folder}/light.png` });
await page.emulateMedia({ colorScheme: "dark" });
assert.equal(await background(), "rgb(18, 21, 26)");
await page.screenshot({ path: `${folder}/dark.png` });
await page.click("#theme");
assert.equal(await background(), "rgb(255, 255, 255)");

await page.click("#to-runs");
await page.locator("#runs-view").waitFor();
assert.match(await text("#runs-view"), /Read9.*Reproduced2.*no code5.*torch\.nn30/);
await page.setViewportSize({ width: 400, height: 800 });
await page.click("#to-findings");
await page.locator("#list").waitFor();
assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
await close();
