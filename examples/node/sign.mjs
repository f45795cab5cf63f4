// Signs a payment that needs a TOTP code, against `fake-bunker serve`:  node sign.mjs [URL]
import { on, once } from "node:events";
import WebSocket from "ws";

const url = process.argv[2] ?? "http://127.0.0.1:9823";
const control = async path => (await fetch(`${url}/_fake/${path}`)).json();
const { psbt, size, sha256 } = await control("psbt?sats=50000");
const { code, step } = await control("totp?user=alice");

const page = await fetch(url);
const cookie = page.headers.get("set-cookie").split(";")[0];
const path = (await page.text()).match(/window\.WEBSOCKET_URL = "(.*?)"/)[1];
const socket = new WebSocket(url.replace("http", "ws") + path, { headers: { cookie } });
await once(socket, "open");

// Replies carry no id, but frames are handled in order: the pong ends the request.
for (const frame of [
  { action: "upload_psbt", args: [size, sha256, psbt] },
  { action: "auth_offer_guess", args: [0, step, code] },
  { action: "submit_psbt", args: [sha256, false, true, true] },
  { _ping: 1 },
]) socket.send(JSON.stringify(frame));

let transaction;
for await (const [data] of on(socket, "message", { signal: AbortSignal.timeout(30_000) })) {
  const frame = JSON.parse(data);
  if (frame._pong) break;
  if (frame.selector === ".js-api-fail") console.error(frame.html);
  transaction = frame.local_download?.data ?? transaction;
}
socket.close();

// A real client must also verify that this is its own transaction, as client.mjs does.
if (transaction) console.log(`signed: ${transaction}`);
else process.exitCode = 1;
