// Each fault does its harm, mends it, and returns.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import WebSocket from "ws";

import { token, until } from "../hub/client/harness.js";
import { query } from "./databases.js";

/** The faults after which a reader may get an entry twice, and the one that may fail the application's writes. */
export const repeating = new Set(["kill", "pause", "databaseStop", "terminatedBackends", "frozenLinks", "cutCommit"]);
export const failsWrites = "databaseStop";

export function faultsOf({ program, database, services, urls, sink, random }) {
  const anyProcess = () => services[random(services.length)].child;
  const sinkIs = (mood) => async () => {
    sink.mood = mood;
    await sleep(1000 + random(2000));
    sink.mood = "well";
  };
  const everywhere = {
    kill: () => void anyProcess().kill("SIGKILL"),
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
      const words = ["watch", database.address, "items", "--columns", "id,tag", "--count", "1"];
      await Promise.all(Array.from({ length: 20 }, () => promisify(execFile)(program, words, { timeout: 90000 })));
    },
    async deafClient() {
      const url = `${urls[random(urls.length)].replace("http", "ws")}/hubs/live?access_token=${token({ tenant: 0 })}`;
      const socket = new WebSocket(url).on("error", () => {});
      if (!(await once(socket, "open").catch(() => null))) return;
      socket.send('{"protocol":"json","version":1}\x1e{"type":4,"invocationId":"1","target":"Watch","arguments":["items",{}]}\x1e');
      socket._socket.pause();
      setTimeout(() => socket.terminate(), 90000);
    },
  };
  const onServers = {
    async databaseStop() {
      await database.stop();
      await sleep(random(2000));
      await database.start();
    },
    terminatedBackends: () => query(database, "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = 'rowcast';"),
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
