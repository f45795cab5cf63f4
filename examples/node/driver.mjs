// Puts client.mjs behind the driver protocol:  bunker-conformance -- node driver.mjs
import { createInterface } from "node:readline";
import { Client } from "./client.mjs";

const clients = new Map();

for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  if (!clients.has(call.url)) clients.set(call.url, new Client(call.url));
  const client = clients.get(call.url);

  let answer = { outcome: "unsupported" };
  if (call.call === "sign") answer = await client.sign(call);
  if (call.call === "sign_message") answer = await client.signMessage(call);
  if (call.call === "status") answer = await client.status(call);
  console.log(JSON.stringify(answer));
}
