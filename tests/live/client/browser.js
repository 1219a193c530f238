import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { chromium } from "playwright-core";

import { ask, main, secret, sleep, token, until, urls } from "../../hub/client/harness.js";

const sql = (statement) => ask("sql", JSON.stringify(statement));
const markup = '<img src=x onerror="window.ran=1"><b>bold</b>';

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});

/** A window of its own, which keeps all that it is sent in `bytes`. */
async function open(url, viewport) {
  const page = await (await browser.newContext({ viewport })).newPage();
  page.bytes = "";
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => (page.bytes += payload)));
  page.on("pageerror", assert.ifError);
  await page.goto(url);
  return page;
}

async function showsAsText(page, selector) {
  await page.locator(selector).getByText("<b>bold</b>").first().waitFor();
  assert.deepEqual(await page.evaluate(() => [window.ran, document.querySelector("img, b")]), [undefined, null]);
}

await main({
  async twoWindows() {
    const windows = [["a", urls[0]], ["a", urls[1]], ["b", urls[1]]];
    const pages = await Promise.all(windows.map(([name, url]) => open(`${url}/orders.html#${token({ org: { name } })}`)));
    await sql("INSERT INTO orders VALUES (1000, 'b', 'only-for-b', 1, 'for-nobody'), (1001, 'a', 's1', 1, '')");
    for (const [action, server] of [["sql", '"SELECT 1"'], ["kill", 0], ["crash-database"]]) {
      await ask("write");
      await sleep(300);
      await ask(action, server);
      await sql("UPDATE orders SET total = total + 1 WHERE id = 1000");
      await sleep(300);
      await ask("stop-writing");
      for (const [index, page] of pages.entries()) {
        const expected = await sql(`SELECT id, status, total FROM orders WHERE tenant = '${windows[index][0]}' ORDER BY id`);
        assert.ok(expected.length > 0);
        await until(async () => (await page.locator("li").allTextContents()).join(" ") === expected);
      }
    }
    assert.deepEqual(pages.map((page) => [/only-for-b/.test(page.bytes), /for-nobody/.test(page.bytes)]), [[false, false], [false, false], [true, false]]);
  },

  async console() {
    for (const path of ["state", "doctor", "tail?feed=orders"]) {
      for (const bearer of ["", "wrong", token({})]) {
        assert.equal((await fetch(`${urls[0]}/console/${path}`, { headers: { Authorization: `Bearer ${bearer}` } })).status, 401);
      }
    }
    const page = await open(`${urls[0]}/console`);
    await page.getByLabel("Admin token").fill(secret);
    await page.getByRole("button").click();
    await page.locator("#relays").getByText("stalled").waitFor();
    await page.locator("#readers").getByText("active").first().waitFor();
    await page.locator("#feeds").getByText("notify").first().waitFor();
    await page.locator("#hubs").getByText("live", { exact: true }).waitFor();
    await page.locator("#findings").getByText("SQLite").first().waitFor();
    await page.getByLabel("Feed").selectOption("main.orders");
    await sql(`INSERT INTO orders VALUES (1, 'a', '${markup}', 9007199254740993, '')`);
    await showsAsText(page, "#entries");
    await showsAsText(page, "#letters");
    assert.match(await page.locator("#entries").textContent(), /9007199254740993/);
  },

  async demo() {
    const pages = [await open(urls[0]), await open(urls[0].split("#")[0], { width: 360, height: 740 })];
    for (const page of pages) await page.getByText("live", { exact: true }).waitFor();
    const prices = await pages[0].locator("#stocks").textContent();
    await until(async () => (await pages[0].locator("#stocks").textContent()) !== prices);

    await Promise.all(pages.map((page) => page.locator("#seat-1A:not(.taken)").waitFor()));
    await Promise.all(pages.map((page) => page.locator("#seat-1A").dispatchEvent("click")));
    await until(async () => String((await Promise.all(pages.map((page) => page.locator("#seat-1A").getAttribute("class")))).sort()) === "mine,taken");

    await pages[1].getByLabel("Message").fill(markup);
    await pages[1].getByRole("button", { name: "Send" }).click();
    await showsAsText(pages[0], "#messages");
    const command = await pages[0].locator("#command").textContent();
    execFileSync("sh", ["-c", command.replace("cents = cents * 2", `name = '${markup.replaceAll('"', "")}'`)]);
    await showsAsText(pages[1], "#stocks");
    assert.ok(await pages[1].evaluate(() => document.documentElement.scrollWidth <= innerWidth));

    await pages[0].getByRole("link", { name: "Console" }).click();
    await pages[0].locator("#feeds").getByText("hub_demo").waitFor();
  },
});
