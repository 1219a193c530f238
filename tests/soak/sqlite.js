import fs from "node:fs";

import { query, run } from "./database.js";

export async function startSqlite(folder) {
  const [file, copy] = [`${folder}/soak.db`, `${folder}/copy.db`];
  const backUp = async () => {
    await query(database, `VACUUM INTO '${copy}';`);
    await run("sqlite3", [copy, "PRAGMA journal_mode = WAL"]);
  };
  const database = {
    addresses: [file, file],
    direct: file,
    shell: ["sqlite3", "-bail", "-cmd", ".timeout 30000", file],
    begin: "BEGIN IMMEDIATE",
    print: ".print",
    copies: {
      async olderFile() {
        await backUp();
        return () => {
          for (const ending of ["", "-wal", "-shm"]) fs.rmSync(file + ending, { force: true });
          fs.renameSync(copy, file);
        };
      },
      async restoreInPlace() {
        await backUp();
        return () => query(database, `.restore ${copy}`).then(() => fs.rmSync(copy));
      },
    },
    recover() {},
    close() {},
  };
  await query(database, "PRAGMA journal_mode = WAL;");
  return database;
}
