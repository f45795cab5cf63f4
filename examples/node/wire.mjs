// CKBunker's page and socket. PROTOCOL.md explains each frame.
import { createHash } from "node:crypto";
import { on, once } from "node:events";
import WebSocket from "ws";

const REFUSAL = "Rejected by Coldcard.<br><br>";
const FRAME_LIMIT = 20_000;
const LONGEST_ANSWER_MS = 40_000;

export const action = (name, ...args) => JSON.stringify({ action: name, args });
export const sha256 = bytes => createHash("sha256").update(bytes).digest("hex");

export function upload(psbt) {
  const frame = action("upload_psbt", psbt.length, sha256(psbt), psbt.toString("base64"));
  if (frame.length >= FRAME_LIMIT) throw new Error("the PSBT is too big for CKBunker's frame");
  return frame;
}

// `GET /` causes no device traffic, so it is safe while someone else signs.
export async function loadPage(url, signal) {
  const response = await fetch(url, { redirect: "manual", signal });
  const text = await response.text();
  const path = text.match(/window\.WEBSOCKET_URL = "(.*?)"/)?.[1];
  const status = [...text.matchAll(/^\s*STATUS: (\{.*\}),/gm)].at(-1)?.[1];
  if (!path || !status) throw new Error(`no bunker's page here (HTTP ${response.status})`);
  const cookie = response.headers.get("set-cookie")?.split(";")[0] ?? "";
  return { socketUrl: url.replace("http", "ws") + path, cookie, status: JSON.parse(status) };
}

// Runs `use` with a function that sends frames and gives what came back before the pong.
export async function withSocket({ socketUrl, cookie }, signal, use) {
  const socket = new WebSocket(socketUrl, { headers: { cookie } });
  const closed = new AbortController();
  socket.on("close", () => closed.abort());
  socket.on("error", () => closed.abort());
  try {
    await once(socket, "open", { signal });
    return await use(frames => exchange(socket, frames, closed));
  } finally {
    socket.close();
  }
}

// The caller's timeout does not end this: a socket that closes in mid-request makes CKBunker drop
// its device.
async function exchange(socket, frames, closed) {
  const bound = setTimeout(() => closed.abort(), LONGEST_ANSWER_MS);
  const replies = {};
  try {
    const messages = on(socket, "message", { signal: closed.signal });
    for (const frame of [...frames, '{"_ping":1}']) socket.send(frame);
    for await (const [data] of messages) {
      const frame = JSON.parse(data);
      if (frame._pong) return replies;
      if (frame.selector === ".js-api-fail") {
        if (frame.html.startsWith(REFUSAL)) replies.refusal = frame.html.slice(REFUSAL.length);
        else replies.error = frame.html;
      }
      replies.download ??= frame.local_download?.data;
      replies.message ??= frame.vue_app_cb?.msg_signing_result;
    }
  } finally {
    clearTimeout(bound);
  }
}
