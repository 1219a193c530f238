// The clock and the disk, as every process that starts from now on sees them. mishaps.cpp is the other side.
import fs from "node:fs";

export class Machine {
  #state = Buffer.alloc(8);
  #file;

  constructor(folder, library) {
    // The database's user may not be allowed into the build folder.
    fs.copyFileSync(library, `${folder}/mishaps.so`);
    this.#file = fs.openSync(`${folder}/mishaps`, "w");
    this.#publish();
    Object.assign(process.env, { LD_PRELOAD: `${folder}/mishaps.so`, ROWCAST_MISHAPS: `${folder}/mishaps` });
  }

  moveClock(seconds) {
    this.#state.writeInt32LE(this.#state.readInt32LE() + seconds);
    this.#publish();
  }

  /** A full disk "cannot grow", and one that copies on write "cannot write" at all. */
  setDisk(state) {
    this.#state[4] = ["roomy", "cannot grow", "cannot write"].indexOf(state);
    this.#publish();
  }

  #publish() {
    fs.writeSync(this.#file, this.#state, 0, this.#state.length, 0);
  }
}
