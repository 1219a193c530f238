// Each fault does its harm, mends it, and returns.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import WebSocket from "ws";

import { range, token, until } from "../hub/client/harness.js";
import { query, run } from "./database.js";
import { readHistory } from "./writers.js";

/** The faults after which no reader may get an entry twice. */
export const harmless = new Set(["sinkDown", "sinkSlow", "schemaChange", "twentyInstalls", "deafClient"]);
export const failingWrites = new Set(["databaseStop", "fullDisk"]);
/** These would hide a leak, as a process or a table starts afresh. */
export const refreshing = new Set(["kill", "killWithBatchInHand", "clockBack", "clockForward", "dumpAndRestore", "olderFile", "restoreInPlace"]);

/** Longer than any lease. */
const clockStep = 240;

/** Puts an older copy in the database's place. Returns the history `before` and `after` that. */
async function goBack({ database, writers, random }, makeCopy) {
  const since = Date.now() - 10000;
  const switchOver = await makeCopy();
  await sleep(300 + random(1500));
  await writers.stop();
  try {
    const before = await readHistory(database, since);
    await switchOver();
    return { before, after: await readHistory(database, since) };
  } finally {
    writers.start();
    await sleep(3000);
  }
}

export function faultsOf(world) {
  const { program, database, machine, services, urls, sink, random } = world;
  const anyProcess = () => services[random(services.length)].child;
  const sinkIs = (mood) => async () => {
    sink.mood = mood;
    await sleep(1000 + random(2000));
    sink.mood = "well";
  };
  const everywhere = {
    kill: () => void anyProcess().kill("SIGKILL"),
    /** A relay that acknowledged before its sink had answered would lose that batch. */
    async killWithBatchInHand() {
      sink.mood = "down";
      await sleep(3000);
      services.slice(1).forEach(({ child }) => child.kill("SIGKILL"));
      sink.mood = "well";
      await sleep(500);
    },
    async pause() {
      const child = anyProcess();
      child.kill("SIGSTOP");
      await sleep(1000 + random(6000));
      child.kill("SIGCONT");
    },
    sinkDown: sinkIs("down"),
    sinkSlow: sinkIs("slow"),
    async schemaChange() {
      await query(database, "ALTER TABLE items ADD COLUMN extra text; CREATE INDEX by_tag ON items (tag);");
      await sleep(1000);
      await query(database, "DROP INDEX by_tag; ALTER TABLE items DROP COLUMN extra;");
    },
    async twentyInstalls() {
      const words = (number) => ["watch", database.addresses[number % 2], "items", "--columns", "id,tag", "--count", "1"];
      await Promise.all(range(20).map((number) => run(program, words(number), { timeout: 90000 })));
    },
    async deafClient() {
      const url = `${urls[random(urls.length)].replace("http", "ws")}/hubs/live?access_token=${token({ tenant: 0, exp: 2 ** 32 })}`;
      const socket = new WebSocket(url).on("error", () => {});
      if (!(await once(socket, "open").catch(() => null))) return;
      socket.send('{"protocol":"json","version":1}\x1e{"type":4,"invocationId":"1","target":"Watch","arguments":["items",{}]}\x1e');
      socket._socket.pause();
      setTimeout(() => socket.terminate(), 90000);
    },
    async fullDisk() {
      for (const state of ["cannot grow", "cannot write", "roomy"]) {
        machine.setDisk(state);
        await sleep(1000 + random(1500));
      }
      await database.recover();
      await sleep(1500);
    },
    clockForward: () => machine.moveClock(clockStep),
    /** The watch dies at that moment, and so leaves a lease that seems to last for minutes. */
    async clockBack() {
      const [watch] = services;
      watch.child.kill("SIGKILL");
      machine.moveClock(-clockStep);
      const known = watch.log.length;
      await until(() => watch.log.includes("live: ", known));
    },
    ...Object.fromEntries(Object.entries(database.copies).map(([name, makeCopy]) => [name, () => goBack(world, makeCopy)])),
  };
  const onServers = {
    async databaseStop() {
      await database.stop();
      await sleep(random(2000));
      await database.recover();
      await sleep(1500);
    },
    terminatedBackends: () => query(database, "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = 'rowcast';"),
    async poolerKilled() {
      database.pooler.child.kill("SIGKILL");
      await sleep(500);
    },
    async frozenLinks() {
      const close = database.proxy.freeze();
      await sleep(2000 + random(12000));
      close();
    },
    async cutCommit() {
      database.proxy.cutsCommit = true;
      await until(() => !database.proxy.cutsCommit);
    },
  };
  return database.proxy ? { ...everywhere, ...onServers } : everywhere;
}
