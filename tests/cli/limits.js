import assert from "node:assert/strict";
import net from "node:net";

import { bare, collect, connect, main, pairings, range, token, urls } from "../hub/client/harness.js";

const [url] = urls;

/** Sends `head`, and then `filler` until the server closes the connection. Returns what it answered. */
async function flood(head, filler) {
  const socket = net.connect(new URL(url).port, "127.0.0.1").on("error", () => {});
  let reply = "";
  const block = Buffer.from(filler.repeat(65536 / filler.length));
  const fill = () => {
    while (!reply && socket.writable && socket.write(block));
  };
  socket.on("drain", fill).on("data", (data) => (reply += data) && socket.end());
  socket.write(head);
  fill();
  await new Promise((resolve) => socket.on("close", resolve));
  return reply;
}

async function refuseOnSocket(message, reason) {
  const socket = await bare(url);
  socket.send(message);
  assert.match(await socket.ended, reason);
}

await main({
  async pastEachLimit() {
    const send = `${url}/api/hubs/test/:send`;
    const post = "POST /api/hubs/test/:send HTTP/1.1\r\nHost: a\r\n";
    assert.match(await flood("GET /", "x"), /^HTTP\/1.1 431/);
    assert.match(await flood("GET / HTTP/1.1\r\n", "A: bcd\r\n"), /^HTTP\/1.1 431/);
    assert.match(await flood(`${post}Content-Length: 1000000000000\r\n\r\n`, "x"), /^HTTP\/1.1 413/);
    assert.match(await flood(`${post}Transfer-Encoding: chunked\r\n\r\n`, `3f9\r\n${"x".repeat(1017)}\r\n`), /^HTTP\/1.1 413/);
    const statusOf = async (target, body, method = "POST") => (await fetch(target, { method, body, headers: { Authorization: `Bearer ${token({ aud: target })}` } })).status;
    assert.equal(await statusOf(send, `{"target":"a","arguments":["${"x".repeat(2 << 20)}"]}`), 413);
    assert.equal(await statusOf(send, `{"target":"a","arguments":${"[".repeat(400000)}${"]".repeat(400000)}}`), 400);
    assert.equal(await statusOf(`${url}/api/hubs/test/users/ann/groups/${"g".repeat(5000)}`, "", "PUT"), 400);
    assert.equal((await fetch(`${url}/large.txt`)).status, 403);

    await refuseOnSocket("x".repeat(100 << 20), /maximum message size/);
    await refuseOnSocket(`{"type":1,"target":"a","arguments":${"[".repeat(100000)}${"]".repeat(100000)}}\x1e`, /nested/);

    const client = await connect(url, pairings[0], { path: "/hubs/live" });
    const watch = (where) => collect(client.stream("Watch", "customers", { where }));
    await assert.rejects(watch(`name = '${"x".repeat(200000)}'`), /4096 bytes/);
    await assert.rejects(watch(range(400).map(() => "id=1").join(" OR ")), /256 terms/);
    await assert.rejects(watch(""), /100000/);
    range(32).forEach(() => client.stream("Watch", "customers", { where: "id = 1" }).subscribe({ next() {}, error() {} }));
    await assert.rejects(watch("id = 1"), /32 streams/);
  },
});
