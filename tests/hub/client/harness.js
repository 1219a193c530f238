// What the scripts that drive servers share. A script is run as `node SCRIPT SCENARIO URL...`.
import { createHmac, sign } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import signalR from "@microsoft/signalr";
import messagePack from "@microsoft/signalr-protocol-msgpack";
import WebSocket from "ws";

export { signalR, sleep };
export const urls = process.argv.slice(3);
export const secret = "0123456789abcdef0123456789abcdef";

export const pairings = [
  ["WebSockets", "json"],
  ["WebSockets", "messagepack"],
  ["ServerSentEvents", "json"],
  ["LongPolling", "json"],
  ["LongPolling", "messagepack"],
];

export const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds;

export function token(claims, key = secret, header = { alg: "HS256" }) {
  const text = [header, { exp: inSeconds(600), ...claims }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  const signature =
    typeof key === "string"
      ? createHmac("sha256", key).update(text).digest()
      : sign("sha256", Buffer.from(text), { key, dsaEncoding: "ieee-p1363" });
  return `${text}.${signature.toString("base64url")}`;
}

export async function until(condition) {
  for (const deadline = Date.now() + 40000; !(await condition()); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`never true: ${condition}`);
  }
}

/** An official client that keeps what it is sent in `got`, and why it closed in `closed`. */
export async function connect(url, [transport, protocol] = pairings[0], options = {}) {
  const { path = "/hubs/test", bearer, stateful, reconnect, before, ...http } = options;
  const builder = new signalR.HubConnectionBuilder()
    .withUrl(url + path, {
      transport: signalR.HttpTransportType[transport],
      accessTokenFactory: bearer && (() => bearer),
      ...http,
    })
    .configureLogging(signalR.LogLevel.None);
  if (protocol === "messagepack") builder.withHubProtocol(new messagePack.MessagePackHubProtocol());
  if (stateful) builder.withStatefulReconnect();
  if (reconnect) builder.withAutomaticReconnect({ nextRetryDelayInMilliseconds: () => 100 });
  const client = builder.build();
  client.got = {};
  for (const name of ["message", "parcel", "burst", "welcome", "left", "cancelled"]) {
    client.got[name] = [];
    client.on(name, (...values) => void client.got[name].push(values.length === 1 ? values[0] : values));
  }
  client.closed = new Promise((resolve) => client.onclose((error) => resolve(error?.message ?? "")));
  before?.(client);
  await client.start();
  return client;
}

/** A bare WebSocket, for what no official client would send. `ended` gives all that it received. */
export async function bare(url, first = '{"protocol":"json","version":1}\x1e', options = {}) {
  const socket = new WebSocket(`${url.replace("http", "ws")}/hubs/test${options.query ?? ""}`, options);
  socket.text = "";
  socket.on("message", (data) => (socket.text += data.toString("latin1")));
  socket.ended = new Promise((resolve) => socket.on("close", () => resolve(socket.text)));
  await once(socket, "open");
  socket.on("error", () => {});
  if (first) socket.send(first);
  return socket;
}

export const collect = (stream) =>
  new Promise((resolve, reject) => {
    const items = [];
    stream.subscribe({ next: (item) => items.push(item), complete: () => resolve(items), error: reject });
  });

export const range = (count) => Array.from({ length: count }, (_, index) => index);

let answers;

/** Has the test that runs this script do something to its servers, and returns its answer. */
export async function ask(action, argument = "") {
  answers ??= createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  console.log(`${action} ${argument}`);
  return (await answers.next()).value;
}

export async function main(scenarios) {
  await scenarios[process.argv[2]]();
  console.log("passed ");
  process.exit(0);
}
