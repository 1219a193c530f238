// The databases of a soak. Each has an `address` for rowcast, a `direct` one that no fault spoils,
// and `shell`, a command that runs SQL from its input.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { promisify } from "node:util";

export async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Carries rowcast's connections, and spoils them on request. */
class Proxy {
  /** The next connection that commits is cut after the database has got the request. */
  cutsCommit = false;
  #links = new Set();

  constructor(target) {
    this.server = net.createServer({ noDelay: true }, (client) => {
      const link = [client, net.connect({ port: target, host: "127.0.0.1", noDelay: true })];
      const [, server] = link;
      this.#links.add(link);
      client.pipe(server).pipe(client);
      client.on("data", (bytes) => {
        if (this.cutsCommit && bytes.includes("COMMIT")) {
          this.cutsCommit = false;
          client.destroy();
        }
      });
      for (const socket of link) socket.on("error", () => {}).on("close", () => this.#links.delete(link) && link.forEach((end) => end.end()));
    });
  }

  /** Today's connections carry nothing more, and neither end is told. Returns what closes them. */
  freeze() {
    const frozen = [...this.#links].flat();
    this.#links.clear();
    for (const socket of frozen) socket.unpipe().pause();
    return () => frozen.forEach((socket) => socket.destroy());
  }
}

export async function startPostgres(folder) {
  const versions = "/usr/lib/postgresql";
  const bin = process.env.ROWCAST_TEST_POSTGRES_BIN ?? `${versions}/${Math.max(...fs.readdirSync(versions))}/bin`;
  const id = (option) => Number(execFileSync("id", [option, "postgres"]));
  const user = process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : {};
  if (user.uid) fs.chownSync(folder, user.uid, user.gid);
  const run = (program, ...words) => promisify(execFile)(`${bin}/${program}`, ["-D", "data", ...words], { ...user, cwd: folder });
  const port = await freePort();
  const start = () => run("pg_ctl", "start", "-l", "postgres.log", "-o", `-p ${port} -h 127.0.0.1 -k '' -N 300 -c autovacuum_naptime=10`);
  await run("initdb", "--no-sync", "--auth=trust", "--username=app");
  await start();
  const direct = `postgres://app@127.0.0.1:${port}/postgres`;
  const proxy = new Proxy(port);
  await once(proxy.server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `postgres://app@127.0.0.1:${proxy.server.address().port}/postgres?sslmode=disable`,
    direct,
    shell: [`${bin}/psql`, "-XqAt", "-v", "ON_ERROR_STOP=1", direct],
    begin: "BEGIN",
    print: "\\echo",
    proxy,
    start,
    stop: () => run("pg_ctl", "stop", "-m", "immediate"),
  };
}

export async function startSqlite(folder) {
  const address = `${folder}/soak.db`;
  execFileSync("sqlite3", [address, "PRAGMA journal_mode = WAL"]);
  return { address, direct: address, shell: ["sqlite3", "-bail", "-cmd", ".timeout 30000", address], begin: "BEGIN IMMEDIATE", print: ".print", stop() {} };
}

/** The rows of some SQL, each a list of numbers. */
export async function query(database, sql) {
  const running = promisify(execFile)(database.shell[0], database.shell.slice(1), { maxBuffer: 2 ** 30 });
  running.child.stdin.end(sql);
  return (await running).stdout.split("\n").filter(Boolean).map((line) => line.split("|").map(Number));
}
