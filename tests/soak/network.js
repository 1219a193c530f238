import { randomInt } from "node:crypto";
import { once } from "node:events";
import net from "node:net";

/** It is below the range from which the kernel takes clients' ports, so that none takes it while its server is down. */
export async function freePort() {
  const port = randomInt(10000, 32000);
  const server = net.createServer();
  if (!(await once(server.listen(port, "127.0.0.1"), "listening").catch(() => null))) return freePort();
  await once(server.close(), "close");
  return port;
}

/** Carries rowcast's connections to the port `target`, and spoils them on request. */
export class Proxy {
  /** The next connection that commits is cut after the database has got the request. */
  cutsCommit = false;
  #links = new Set();

  constructor(target) {
    this.target = target;
    this.server = net.createServer({ noDelay: true }, (client) => {
      const link = [client, net.connect({ port: this.target, host: "127.0.0.1", noDelay: true })];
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

  async listen() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    return this.server.address().port;
  }

  /** Today's connections carry nothing more, and neither end is told. Returns what closes them. */
  freeze() {
    const frozen = [...this.#links].flat();
    this.#links.clear();
    for (const socket of frozen) socket.unpipe().pause();
    return () => frozen.forEach((socket) => socket.destroy());
  }
}
