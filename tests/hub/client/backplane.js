import assert from "node:assert/strict";

import { ask, connect, main, pairings, range, sleep, token, until, urls } from "./harness.js";

/** One client for each pairing, spread over the servers. The first two are one user. */
const crowd = (options = {}) =>
  Promise.all(
    pairings.map((pairing, index) =>
      connect(urls[index % urls.length], pairing, { bearer: token({ sub: `user${Math.max(index, 1)}` }), ...options }),
    ),
  );

const numbersIn = (client, group) => client.got.burst.filter((values) => values[0] === group).map((values) => values[1]);

await main({
  async everyTarget() {
    const clients = await crowd();
    const ids = clients.map((client) => client.connectionId);
    const [sender] = clients;
    for (const index of [0, 1, 2]) await sender.invoke("Join", ids[index], "a");
    for (const index of [2, 3, 4]) await clients[1].invoke("Join", ids[index], "b");
    await sender.invoke("Leave", ids[4], "b");
    const cases = [
      ["all", [""], [], [0, 1, 2, 3, 4]],
      ["allExcept", [""], [ids[1], ids[3]], [0, 2, 4]],
      ["caller", [""], [], [0]],
      ["others", [""], [], [1, 2, 3, 4]],
      ["connections", [ids[1], ids[3], ids[1], ids[0], "unknown"], [], [0, 1, 3]],
      ["groups", ["a", "b", "A"], [], [0, 1, 2, 2, 3]],
      ["groupExcept", ["a"], [ids[1]], [0, 2]],
      ["othersInGroup", ["a"], [], [1, 2]],
      ["users", ["user1", "user4", "user1", "User2"], [], [0, 1, 4]],
    ];
    for (const [kind, names, except] of cases) await sender.invoke("Send", kind, names, except, kind);
    const expected = (index) => cases.flatMap(([kind, , , whom]) => whom.filter((each) => each === index).map(() => kind));
    await until(() => clients.every((client, index) => client.got.message.length >= expected(index).length));
    await sleep(300);
    clients.forEach((client, index) => assert.deepEqual(client.got.message.sort(), expected(index).sort()));

    await assert.rejects(sender.invoke("Ask", ids[1], 1), /Client didn't provide a result/);
    for (const [index, client] of clients.entries()) {
      client.on("question", (number) => number + index);
      assert.equal(await sender.invoke("Ask", ids[index], 100), 100 + index);
    }
    clients[2].off("question");
    clients[2].on("question", () => new Promise(() => clients[2].stop()));
    await assert.rejects(sender.invoke("Ask", ids[2], 1), /no such connection/);
    await assert.rejects(sender.invoke("Join", ids[2], "a"));
    await sender.invoke("Close", ids[1]);
    assert.match(await clients[1].closed, /go away/);
  },

  async onceAndInOrder() {
    const clients = await crowd();
    const groups = range(clients.length).map(String);
    for (const client of clients) await Promise.all(groups.map((group) => client.invoke("JoinSelf", group)));
    await Promise.all(clients.flatMap((client, index) => range(10).map((part) => client.invoke("Burst", groups[index], part * 100, 100, 200))));
    await until(() => clients.every((client) => client.got.burst.length >= 5000));
    for (const client of clients) groups.forEach((group) => assert.deepEqual(numbersIn(client, group), range(1000)));
  },

  async faultsUnderLoad() {
    const clients = await Promise.all(pairings.map((pairing, index) => connect(urls[index % 2], pairing)));
    const doomed = await connect(urls[2]);
    for (const client of [...clients, doomed]) await Promise.all(["0", "1", "doomed"].map((group) => client.invoke("JoinSelf", group)));
    let running = true;
    const load = async (client, group) => {
      let sent = 0;
      for (; running; sent += 5) {
        if (await client.invoke("Burst", group, sent, 5, 50).catch((error) => (client === doomed ? true : Promise.reject(error)))) break;
        await sleep(5);
      }
      return sent;
    };
    const loads = Promise.all([load(clients[0], "0"), load(clients[1], "1"), load(doomed, "doomed")]);
    const progress = async () => {
      const seen = numbersIn(clients[1], "0").length;
      await until(() => numbersIn(clients[1], "0").length > seen + 100);
    };
    await progress();
    await ask("kill", 2);
    await progress();
    await ask("crash-database");
    await progress();
    running = false;
    const [first, second, acknowledged] = await loads;
    for (const client of clients) {
      await until(() => numbersIn(client, "0").length >= first && numbersIn(client, "1").length >= second);
      assert.deepEqual([numbersIn(client, "0"), numbersIn(client, "1")], [range(first), range(second)]);
      const fromDoomed = numbersIn(client, "doomed");
      assert.deepEqual(fromDoomed, range(Math.max(fromDoomed.length, acknowledged)));
    }
  },

  async fromOutside() {
    const clients = await crowd();
    await clients[2].invoke("JoinSelf", "it's");
    await ask("send", clients[3].connectionId);
    await until(() => clients.every((client) => client.got.message.at(-1) === "end"));
    const text = { text: 'Żółć "\n' };
    const own = ["user", "user", "group", "connection", "program"];
    clients.forEach((client, index) => assert.deepEqual(client.got.message, [text, own[index], "end"]));
    clients[1].on("question", (number) => number * 2);
    assert.equal(await ask("invoke", clients[1].connectionId), "42");
  },

  async outage() {
    const client = await connect(urls[0]);
    await ask("down");
    await until(async () => (await fetch(`${urls[0]}/readyz`)).status === 503);
    await assert.rejects(client.invoke("Send", "all", [""], [], "lost"), /the database is unavailable/);
    assert.equal(await client.invoke("Echo", "connected"), "connected");
    assert.equal((await fetch(`${urls[0]}/healthz`)).status, 200);
    await ask("up");
    await until(async () => (await fetch(`${urls[0]}/readyz`)).ok);
    await client.invoke("Send", "all", [""], [], "back");
    await until(() => client.got.message.length > 0);
    assert.deepEqual(client.got.message, ["back"]);
  },

  async stopWaitsForCalls() {
    const [leaving, staying] = await Promise.all(urls.map((url) => connect(url)));
    await leaving.send("SendLater");
    await sleep(200);
    await ask("stop");
    await until(() => staying.got.message.includes("late"));
  },

  async lateDatabase() {
    await assert.rejects(connect(urls[0]), /503/);
    await ask("up");
    await until(() => connect(urls[0]).then(Boolean, () => false));
    await (await connect(urls[0])).invoke("Send", "groups", ["a", "b", "c", "d"], [], "to the feeds that were installed");
  },

  async closedWithReconnect() {
    const clients = await crowd({ reconnect: true });
    let reconnected = 0;
    clients.forEach((client) => client.onreconnected(() => ++reconnected));
    await ask("disturb");
    await until(() => reconnected === clients.length);
    await clients[0].invoke("Send", "all", [""], [], "again");
    await until(() => clients.every((client) => client.got.message.at(-1) === "again"));
  },
});
