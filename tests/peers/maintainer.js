// Uses the small report page of tests/it/report.rs as a maintainer would.
import assert from "node:assert/strict";
import { address, close, folder, page, text } from "./page.js";

const shows = (words) => page.locator("#detail", { hasText: words }).waitFor({ timeout: 5000 });
const listed = () => page.locator("#list .name").allTextContents();
async function open(hash) {
  await page.goto("about:blank");
  await page.goto(address + hash);
}

// Filters are in plain words, and survive a reload.
await page.selectOption("#kind", "wrong value");
await page.selectOption("#reach", "public APIs");
await page.selectOption("#stage", "XLA");
await page.selectOption("#standing", "regression");
await page.selectOption("#release", "torch 2.5.1");
await page.reload();
assert.deepEqual(await listed(), ["tf.sqrt"]);

// The top says what went in and what came out, where, since when, and what may be the same.
await shows(/regression.*2\.4\.0 passes.*2\.5\.1 fails.*XLA, pass fold.*both are gone without the pass fold.*tf\.sqrt\(float\("inf"\)\).*an infinity.*got \[nan\], expected \[inf\].*Script/);
assert.match(await text("#tally"), /^438 siblings: 2 affected, 401 unaffected, 35 inconclusive/);
await page.screenshot({ path: `${folder}/finding.png` });

// A root that crashes leads to its own finding, whose stack follows the chosen API.
await page.click("#family li a");
await shows("first_frame");
await page.selectOption("#script-api", "tf.second");
assert.equal(await text("#stack"), "second_frame");

await open("");
const titles = [await text("#detail h2")];
for (const at of [1, 2]) {
  await page.locator("#list li").nth(at).click();
  titles.push(await text("#detail h2"));
}
for (const title of [titles[1], titles[0]]) {
  await page.goBack();
  await shows(title);
}

// The address follows a search, and the script is that of the sibling that was searched for.
await page.fill("#search", "rsqrt");
await page.reload();
await page.click("#copy");
await page.getByRole("button", { name: "Copied" }).waitFor();
assert.match(await page.evaluate(() => navigator.clipboard.readText()), /tf\.math\.rsqrt\(\)/);

for (const name of ["F.embedding_bag", "aten::embedding_bag"]) {
  await open("");
  await page.fill("#search", name);
  assert.equal(await text("#hint"), "Show 1 more, hidden by standing");
  await page.click("#hint");
  await shows("Set aside: documented");
}

await open("#0123456789");
await shows("This report has no finding 0123456789.");

await open("#runs");
assert.match(await text("#runs-view"), /2025-01-02 03:04 UTC.*Total604020/);
assert.equal(await page.locator("#runs-view a[href='https://github.com/a/b/issues/1']").count(), 1);
await page.click("#runs-view li a");
await shows("got [nan]");

for (const width of [390, 800]) {
  await page.setViewportSize({ width, height: 800 });
  for (const view of ["#detail", "#runs-view"]) {
    const overflow = (it) => Math.max(it.scrollWidth - it.clientWidth, document.documentElement.scrollWidth - innerWidth);
    await (view === "#detail" ? page.screenshot({ path: `${folder}/${width}.png`, fullPage: true }) : page.click("#to-runs"));
    await page.locator(view).waitFor();
    assert.ok((await page.locator(view).evaluate(overflow)) <= 0, `${view} at ${width}`);
  }
  await page.goBack();
  await page.locator("#detail").waitFor();
}
await close();
