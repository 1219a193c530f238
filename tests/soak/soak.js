// Usage: node soak.js PROGRAM postgres|sqlite SECONDS SEED. Exits with 1 if a promise was broken.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

import { range, until } from "../hub/client/harness.js";
import { checkSameOrder, checkStream, unnoticedPlants } from "./checker.js";
import { freePort, startPostgres, startSqlite } from "./databases.js";
import { failsWrites, faultsOf, repeating } from "./faults.js";
import { configuration, Service, startSink, Stream, subscribe } from "./readers.js";
import { createTables, readHistory, readItems, write, writerCount } from "./writers.js";

const [program, engine, seconds, seed] = process.argv.slice(2);

/** Whole numbers below a limit, which the seed and the name decide. */
function randomFor(name) {
  let count = 0;
  return (limit) => createHash("sha1").update(`${seed} ${name} ${count++}`).digest().readUInt32LE() % limit;
}

/** Goes through all the faults in shuffled rounds, with a calm between them. Returns each as { name, from, to }. */
async function inject(faults, isOver, findings) {
  const random = randomFor("order");
  const done = [];
  for (let round = []; await sleep(500 + random(3000), true).then(() => !isOver()); ) {
    round = round.length > 0 ? round : Object.keys(faults);
    const [name] = round.splice(random(round.length), 1);
    const from = Date.now();
    await Promise.resolve(faults[name]()).catch((error) => findings.push(`${name}: ${error.message}`));
    done.push({ name, from, to: Date.now() });
  }
  return done;
}

function reportUsage(services, database) {
  const status = execFileSync(program, ["status", database.direct, "--json"], { encoding: "utf8" });
  const kept = JSON.parse(status).feeds.map((feed) => feed.head - feed.oldest);
  console.log(`${services.map((service) => service.usage()).join("; ")}; ${kept} entries kept`);
}

async function soak(folder, database, services) {
  await createTables(database);
  const [watched, relayed] = [new Stream(), new Stream()];
  const sink = await startSink(relayed);
  const watch = [program, "watch", database.address, "items", "--name", "watch", "--columns", "id,version,tag"];
  services.push(new Service(watch, (line) => watched.take(JSON.parse(line))));
  const urls = [];
  for (const port of [await freePort(), await freePort()]) {
    fs.writeFileSync(`${folder}/${port}.toml`, configuration(database.address, port, sink));
    services.push(new Service([program, "serve", `${folder}/${port}.toml`]));
    urls.push(`http://127.0.0.1:${port}`);
  }
  await until(() => services.every((service) => /live: |ready/.test(service.log)));
  const clients = range(5).map((number) => subscribe(urls, number));

  const end = Date.now() + seconds * 1000;
  const findings = [];
  let isOver = false;
  const writers = range(writerCount).map((writer) => write(database, writer, randomFor(writer), () => isOver));
  const faults = faultsOf({ program, database, services, urls, sink, random: randomFor("faults") });
  const injected = [];
  do {
    const lapEnd = Math.min(Date.now() + 300000, end);
    injected.push(...(await inject(faults, () => Date.now() > lapEnd, findings)));
    reportUsage(services, database);
  } while (Date.now() < end);
  isOver = true;
  const failures = (await Promise.all(writers)).flat();

  const [committed, table] = [await readHistory(database), await readItems(database)];
  const excuses = injected.filter(({ name }) => repeating.has(name)).map(({ from, to }) => ({ from, to: to + 1000 }));
  const isWhole = (stream) => new Set(stream.changes.map(({ id, version }) => `${id} ${version}`)).size >= committed.length;
  await until(async () => (await sleep(300), isWhole(watched) && isWhole(relayed) && clients.every((client) => client.equals(table)))).catch(() => {});

  const isExcused = ({ at }) => injected.some(({ name, from, to }) => name === failsWrites && from <= at && at <= to + 3000);
  const add = (who, more) => findings.push(...more.slice(0, 10).map((finding) => `${who}: ${finding}`));
  add("application", failures.filter((failure) => !isExcused(failure)).map(({ text }) => text));
  add("watch", [...watched.gaps, ...checkStream(watched.changes, committed, excuses)]);
  add("relay", [...relayed.gaps, ...checkStream(relayed.changes, committed, excuses)]);
  add("watch and relay", checkSameOrder(watched.changes, relayed.changes));
  clients.forEach((client, number) => add(`client ${number}`, client.finish(committed, table)));
  add("process", services.flatMap((service) => service.deaths));
  add("harness", unnoticedPlants(relayed.changes, committed, excuses));

  const repeats = watched.changes.length + relayed.changes.length - 2 * committed.length;
  const resets = clients.reduce((sum, client) => sum + client.resets - 1, 0);
  const kinds = new Set(injected.map(({ name }) => name)).size;
  console.log(`${engine}, seed ${seed}: ${committed.length} changes, ${injected.length} faults of ${kinds} kinds, ${repeats} repeats, ${resets} resets`);
  fs.writeFileSync(`${folder}/faults.log`, injected.map(({ name, from, to }) => `${new Date(from).toISOString()} ${name} ${to - from} ms\n`).join(""));
  return findings;
}

const folder = fs.mkdtempSync(`${os.tmpdir()}/rowcast-soak-`);
const database = await { postgres: startPostgres, sqlite: startSqlite }[engine](folder);
const services = [];
const findings = await soak(folder, database, services).catch((error) => [error.stack]);
await Promise.all(services.map((service) => service.stop()));
await database.stop();
if (findings.length > 0) {
  services.forEach((service, number) => fs.writeFileSync(`${folder}/process-${number}.log`, service.log));
  console.log(`${findings.join("\n")}\nThe logs and the database are in ${folder}.`);
  process.exit(1);
}
fs.rmSync(folder, { recursive: true });
console.log("Nothing was lost.");
process.exit(0);
