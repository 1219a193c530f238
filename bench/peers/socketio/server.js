// The benchmark's hub on Socket.IO with its Redis adapter. Usage: node server.js REDIS_PORT
import { createServer } from "node:http";

import { createAdapter } from "@socket.io/redis-adapter";
import { Redis } from "ioredis";
import { Server } from "socket.io";

const redis = new Redis({ host: "127.0.0.1", port: Number(process.argv[2]) });
const http = createServer();
const io = new Server(http, { adapter: createAdapter(redis, redis.duplicate()), pingInterval: 3_600_000 });

/** @type {(first: number, count: number, step: number, size: number) => void} */
const burst = (first, count, step, size) => {
  for (let index = 0; index < count; index++) {
    io.to("receivers").emit("message", String(first + index * step).padStart(12, "0").padStart(size, "x"));
  }
};

io.on("connection", (socket) => {
  if (socket.handshake.query.user) void socket.join("receivers");
  socket.on("Burst", burst);
});
http.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (http.address());
  console.error(`listening on http://127.0.0.1:${port}`);
});
