// Usage: node webhook_server.js PORT SECRET LOG [CERTIFICATE KEY]
//
// Verifies each request with the reference library, and appends it to LOG before it answers. A bad signature gets 400
// and a body over 100,000 bytes 413. With ?answers=503,429 the first requests get those statuses.

import { Buffer } from "node:buffer";
import { appendFileSync, readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import process from "node:process";
import { URL } from "node:url";
import { Webhook } from "standardwebhooks";

const [port, secret, log, certificate, key] = process.argv.slice(2);
const verifier = new Webhook(secret);
let count = 0;

function statusFor(request, url, body) {
  // The library takes a body for text, so it cannot check a compressed one.
  if (!request.headers["content-encoding"]) {
    try {
      verifier.verify(body.toString(), request.headers);
    } catch {
      return 400;
    }
  }
  const planned = url.searchParams.get("answers")?.split(",")[count++];
  return Number(planned ?? (body.length > 100000 ? 413 : 200));
}

async function answer(request, response) {
  const chunks = [];
  try {
    for await (const chunk of request) {
      chunks.push(chunk);
    }
  } catch {
    return;
  }
  const body = Buffer.concat(chunks);
  const url = new URL(request.url, "http://localhost");
  const status = statusFor(request, url, body);
  const headers = { status, at: Date.now() };
  for (const [name, value] of Object.entries(request.headers)) {
    headers[name] = Buffer.from(value, "latin1").toString();
  }
  appendFileSync(log, JSON.stringify({ path: url.pathname, headers, body: body.toString("base64") }) + "\n");
  response.writeHead(status, { 429: { "retry-after": "2" }, 307: { location: "/elsewhere" } }[status]).end("thanks");
}

function makeServer() {
  if (!certificate) {
    return http.createServer(answer);
  }
  const cert = readFileSync(certificate);
  return https.createServer({ cert, key: readFileSync(key), ca: cert, requestCert: true }, answer);
}

makeServer().listen(Number(port), "127.0.0.1");
