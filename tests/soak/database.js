// A soak's database has `addresses` for rowcast, a `direct` one that no fault spoils, and `shell`, a command that runs
// SQL from its input. Each of its `copies` copies it, and returns a function that puts the copy in its place.
import { execFile } from "node:child_process";
import { promisify } from "node:util";

export const run = promisify(execFile);

/** The rows of some SQL, each a list of numbers. */
export async function query({ shell }, sql) {
  const running = run(shell[0], shell.slice(1), { maxBuffer: 2 ** 30 });
  running.child.stdin.on("error", () => {}).end(sql);
  return (await running).stdout.split("\n").filter(Boolean).map((line) => line.split("|").map(Number));
}
