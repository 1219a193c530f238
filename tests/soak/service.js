import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A process that is started again when it ends, as a service manager would. */
export class Service {
  /** Ends that nobody asked for. */
  deaths = [];
  log = "";
  #isStopped = false;

  /** `options` are those of `spawn`, and `onLine` for each whole line of output. */
  constructor(command, options = {}) {
    this.ended = this.#keepRunning(command, options);
  }

  async #keepRunning([program, ...words], options) {
    while (!this.#isStopped) {
      this.child = spawn(program, words, options);
      let rest = "";
      this.child.stdout.on("data", (bytes) => {
        const lines = (rest + bytes).split("\n");
        rest = lines.pop();
        lines.forEach((line) => options.onLine?.(line));
      });
      this.child.stderr.on("data", (bytes) => (this.log += bytes));
      const [status, signal] = await once(this.child, "close");
      if (!this.#isStopped && signal !== "SIGKILL") this.deaths.push(`ended with ${status ?? signal}: ${this.log.slice(-300)}`);
      await sleep(200);
    }
  }

  stop() {
    this.#isStopped = true;
    this.child.kill("SIGKILL");
    return this.ended;
  }

  usage() {
    const proc = `/proc/${this.child.pid}`;
    const kilobytes = fs.readFileSync(`${proc}/status`, "utf8").match(/VmRSS:\s+(\d+)/)[1];
    return { megabytes: Math.round(kilobytes / 1024), descriptors: fs.readdirSync(`${proc}/fd`).length };
  }
}
