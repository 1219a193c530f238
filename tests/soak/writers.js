// The application. Each transaction notes its changes in `history`, so the database itself says what was committed.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { range } from "../hub/client/harness.js";
import { query } from "./database.js";

const writerCount = 4;
/** The first of these ranges holds the hot rows, and each writer has one of the others. */
const rangeSize = 100;

export function createTables(database) {
  const rows = Array.from({ length: rangeSize * (writerCount + 1) }, (_, id) => `(${id}, ${id % 2}, 0, 0)`);
  return query(
    database,
    `CREATE TABLE items (id bigint PRIMARY KEY, tenant int, version int, tag bigint);
     CREATE TABLE history (id bigint, version int, tag bigint, made bigint);
     INSERT INTO items VALUES ${rows};`,
  );
}

export const readHistory = async (database, since = 0) =>
  (await query(database, `SELECT id, version, tag FROM history WHERE made >= ${since};`)).map(([id, version, tag]) => ({ id, version, tag }));

export const readItems = async (database) =>
  (await query(database, "SELECT id, tenant, version FROM items;")).map(([id, tenant, version]) => ({ id, tenant, version }));

let lastTag = 1000;

/** The tag tells a change that was rolled back from a later one with the same version. */
function update(rows, more = "") {
  return `UPDATE items SET version = version + 1, tag = ${++lastTag} ${more} WHERE ${rows};
          INSERT INTO history SELECT id, version, tag, ${Date.now()} FROM items WHERE ${rows};`;
}

function insertOne() {
  const id = ++lastTag;
  return `INSERT INTO items (id, tenant, version, tag) VALUES (${id}, ${id % 2}, 1, ${id});
          INSERT INTO history VALUES (${id}, 1, ${id}, ${Date.now()});`;
}

function deleteInserted(writer) {
  const rows = `id > 1000 AND id % ${writerCount} = ${writer}`;
  const ids = `SELECT id FROM items WHERE ${rows}`;
  return `CREATE TEMPORARY TABLE gone AS ${ids};
          INSERT INTO history SELECT id, 2, id, ${Date.now()} FROM gone;
          DELETE FROM items WHERE id IN (SELECT id FROM gone); DROP TABLE gone;`;
}

/** A transaction has one hot row at most, so that the writers cannot deadlock by themselves. */
function statements(writer, random) {
  const first = rangeSize * (writer + 1);
  const own = () => `id = ${first + random(rangeSize)}`;
  return [
    () => update(`id = ${random(4)}`),
    () => update(own()) + update(`id = ${random(4)}`),
    () => update(own(), ", tenant = 1 - tenant"),
    () => `${update(own())} SAVEPOINT s; ${update(own())} ${insertOne()} ROLLBACK TO s; ${update(own())}`,
    () => insertOne(),
    () => (random(4) === 0 ? update(`id BETWEEN ${first} AND ${first + rangeSize - 1}`) : update(own())),
    () => (random(8) === 0 ? deleteInserted(writer) : update(own())),
  ][random(7)]();
}

/** Writes until `isOver()`. Returns the failures, each { at, text }. */
async function write(database, writer, random, isOver) {
  const failures = [];
  while (!isOver()) {
    const shell = spawn(database.shell[0], database.shell.slice(1));
    const closed = once(shell, "close");
    const errors = shell.stderr.toArray();
    const lines = createInterface({ input: shell.stdout })[Symbol.asyncIterator]();
    shell.stdin.on("error", () => {});
    const run = async (sql) => {
      shell.stdin.write(`${sql}\n${database.print} done\n`);
      return !(await lines.next()).done;
    };
    while (!isOver() && (await run(`${database.begin}; ${statements(writer, random)}`))) {
      if (random(100) === 0) await sleep(database.proxy ? 2000 : 200);
      if (!(await run(random(8) === 0 ? "ROLLBACK;" : "COMMIT;"))) break;
      await sleep(random(30));
    }
    shell.stdin.end();
    if ((await closed)[0] !== 0) {
      failures.push({ at: Date.now(), text: (await errors).join("").trim() });
      await sleep(100);
    }
  }
  return failures;
}

export class Writers {
  failures = [];
  #running = [];
  #isOver = false;

  constructor(database, randomFor) {
    this.database = database;
    this.randoms = range(writerCount).map(randomFor);
  }

  start() {
    this.#isOver = false;
    this.#running = this.randoms.map((random, writer) => write(this.database, writer, random, () => this.#isOver));
  }

  async stop() {
    this.#isOver = true;
    this.failures.push(...(await Promise.all(this.#running.splice(0))).flat());
  }
}
