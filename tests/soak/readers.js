// Those who receive from rowcast's processes.
import { once } from "node:events";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

import { connect, pairings, secret, token } from "../hub/client/harness.js";
import { LiveChecker } from "./checker.js";

/** What a watch or a relay delivered. */
export class Stream {
  changes = [];
  gaps = [];

  take(entry, batch) {
    if (entry.op === "gap") return void this.gaps.push({ reason: entry.reason, at: Date.now() });
    const { id, version, tag } = entry.new ?? { ...entry.old, version: entry.old.version + 1 };
    this.changes.push({ id, version, tag, at: Date.now(), batch });
  }

  get repeats() {
    return this.changes.length - new Set(this.changes.map(({ id, version, tag }) => `${id} ${version} ${tag}`)).size;
  }
}

/** A webhook, whose `mood` is "well", "down" or "slow". */
export async function startSink(stream) {
  const sink = { mood: "well" };
  let batches = 0;
  const server = http.createServer(async (request, response) => {
    const body = await request.toArray().catch(() => null);
    if (body && sink.mood !== "down") {
      batches += 1;
      for (const element of JSON.parse(Buffer.concat(body))) stream.take(element.body, batches);
    }
    response.statusCode = sink.mood === "down" ? 503 : 200;
    setTimeout(() => response.end(), sink.mood === "slow" ? 700 : 0);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(sink, { url: `http://127.0.0.1:${server.address().port}` });
}

export const configuration = (address, port, sink) => `database = "${address}"
listen = ${port}
auth.jwt_secret = "${secret}"
[[relay]]
name = "relay"
tables = ["items"]
columns = ["id", "version", "tag"]
to = "${sink.url}"
batch = 200
[[live]]
name = "items"
columns = ["id", "tenant", "version", "tag"]
where = "tenant = :tenant"
`;

export const connectTenant = (url, tenant, pairing) =>
  connect(url, pairing, { path: "/hubs/live", bearer: token({ tenant, exp: 2 ** 32 }) });

/** Subscribes for ever, and goes to the next server with its token whenever it loses one, or after some seconds. */
export function subscribe(urls, number) {
  const checker = new LiveChecker(number % 2);
  let after = "";
  const follow = async (url) => {
    const client = await connectTenant(url, checker.tenant, pairings[number % pairings.length]);
    let isCurrent = true;
    await new Promise((resolve) => {
      const next = (batch) => {
        if (!isCurrent) return;
        checker.take(batch);
        after = batch.token;
      };
      client.stream("Watch", "items", { after }).subscribe({ next, error: resolve, complete: resolve });
      setTimeout(resolve, 3000 * (number + 1));
    });
    isCurrent = false;
    void client.stop();
  };
  void (async () => {
    for (let turn = number; ; turn += 1) await follow(urls[turn % urls.length]).catch(() => sleep(200));
  })();
  return checker;
}
