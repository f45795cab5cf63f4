// A small CKBunker client that conforms. Its calls take turns with each other only: several
// processes on one bunker need a lock between them.
import { createHmac } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { base32nopad } from "@scure/base";
import { checkMessage, decoy, finalTransaction, readPsbt, signedPsbt } from "./verify.mjs";
import { action, loadPage, sha256, upload, withSocket } from "./wire.mjs";

const STEP_MS = 30_000;
const TAKE_BACK_MS = 30_000;
const LONGEST_MESSAGE = 240;

export class Client {
  #url;
  #queue = Promise.resolve();
  #usedSteps = new Map();
  #unreturned = []; // users whose credential may still be waiting

  constructor(url) {
    this.#url = url;
  }

  sign({ psbt, auth, finalize, broadcast = false, timeout }) {
    return this.#inTurn(timeout, async call => {
      const bytes = Buffer.from(psbt, "base64");
      const sent = readPsbt(bytes);
      const uploading = upload(bytes);
      await this.#takeBack();
      await this.#waitForUnusedStep(auth, call.signal);
      const page = await this.#unusedPage(call.signal);

      const replies = await withSocket(page, call.signal, async exchange => {
        if (auth.length) {
          // A credential that is sent with an unusable PSBT would stay on the device.
          const { error } = await exchange([uploading, action("preview_psbt")]);
          if (error) throw new Error(error);
          await this.#unusedPage(call.signal); // a preview does not make the bunker look busy
        }
        const slots = fillSlots(page.status, auth.map(each => this.#offer(each)));
        call.startRequest();
        this.#unreturned = auth.map(each => each.user);
        const submit = action("submit_psbt", sha256(bytes), broadcast, finalize, true);
        return exchange([uploading, ...slots, submit]);
      });

      if (replies.download || tookCredentials(replies)) this.#unreturned = [];
      if (replies.refusal) return { outcome: "refused", reason: replies.refusal };
      if (!replies.download) throw new Error(replies.error ?? "no result came");
      const check = finalize ? finalTransaction : signedPsbt;
      return { outcome: "signed", result: check(sent, replies.download) };
    });
  }

  signMessage({ text, path, address_format: format, timeout }) {
    return this.#inTurn(timeout, async call => {
      if (Buffer.byteLength(text + path) > LONGEST_MESSAGE) throw new Error("it is too long");
      const page = await this.#idlePage(call.signal);
      const { message, error } = await withSocket(page, call.signal, exchange => {
        call.startRequest();
        return exchange([action("sign_message", text, path, format)]);
      });
      if (error?.includes("based on policy")) return { outcome: "refused", reason: error };
      if (error || !message) throw new Error(error ?? "no result came");
      const [signature, address] = message.split("\n");
      checkMessage(text, signature, address, format !== "classic");
      return { outcome: "signed", result: signature };
    });
  }

  async status({ timeout }) {
    try {
      const { status } = await loadPage(this.#url, AbortSignal.timeout(timeout * 1000));
      const { approvals, refusals } = status.hsm;
      return { outcome: "ok", result: { connected: status.connected, approvals, refusals } };
    } catch (error) {
      return { outcome: "failed", reason: error.message };
    }
  }

  // Answers within the timeout. The work goes on until the bunker has answered and the credentials
  // are back, and only then does the next call start.
  #inTurn(timeout, work) {
    const signal = AbortSignal.timeout(timeout * 1000);
    let outcome = "failed";
    const startRequest = () => {
      signal.throwIfAborted();
      outcome = "unknown"; // from here on the device may sign
    };
    const working = this.#queue.then(() => work({ signal, startRequest }));
    const takeBack = () => this.#takeBack().catch(error => console.error(error.message));
    this.#queue = working.then(takeBack, takeBack);
    return new Promise(resolve => {
      const giveUp = error => resolve({ outcome, reason: error.message });
      signal.addEventListener("abort", () => giveUp(signal.reason));
      working.then(resolve, giveUp);
    });
  }

  async #idlePage(signal) {
    for (;;) {
      const page = await loadPage(this.#url, signal);
      if (page.status.connected && !page.status.busy_signing) return page;
      await sleep(100, null, { signal });
    }
  }

  async #unusedPage(signal) {
    const page = await this.#idlePage(signal);
    if (page.status.hsm.pending_auth || page.status.pending_auth.some(slot => slot.has_guess)) {
      throw new Error("someone else's credential is waiting");
    }
    return page;
  }

  // The device believes the step that it is told, once.
  async #waitForUnusedStep(auth, signal) {
    const last = Math.max(0, ...auth.map(each => this.#usedSteps.get(each.user) ?? 0));
    while (currentStep() <= last) await sleep(100, null, { signal });
  }

  #offer({ user, password, totp_secret: secret }) {
    const step = currentStep();
    if (secret) this.#usedSteps.set(user, step);
    return { user, step, guess: password ?? totp(secret, step) };
  }

  // The device gives a credential up only to a PSBT that reaches its policy. So overwrite each with
  // a wrong one, and send a decoy. That costs one refusal.
  async #takeBack() {
    if (!this.#unreturned.length) return;
    const signal = AbortSignal.timeout(TAKE_BACK_MS);
    const page = await this.#idlePage(signal);
    const wrong = this.#unreturned.map(user => ({ user, step: 1, guess: "000000" }));
    const psbt = decoy(page.status.xfp);
    const submit = action("submit_psbt", sha256(psbt), false, false, true);
    const replies = await withSocket(page, signal, exchange =>
      exchange([upload(psbt), ...fillSlots(page.status, wrong), submit]),
    );
    if (tookCredentials(replies)) this.#unreturned = [];
  }
}

// Without its MicroSD card the device refuses before it takes them.
const tookCredentials = ({ refusal }) => refusal && !refusal.startsWith("Could not log");
const currentStep = () => Math.floor(Date.now() / STEP_MS);

// Frames that leave exactly these offers in the slots, whatever was put there since the status.
function fillSlots(status, offers) {
  if (offers.length > status.pending_auth.length) throw new Error("too many credentials");
  return status.pending_auth.flatMap((_, slot) => {
    if (!offers[slot]) return [action("auth_offer_guess", slot, 0, "")];
    const { user, step, guess } = offers[slot];
    return [action("auth_set_name", slot, user), action("auth_offer_guess", slot, step, guess)];
  });
}

function totp(secret, step) {
  const counter = Buffer.alloc(8);
  counter.writeBigUInt64BE(BigInt(step));
  const digest = createHmac("sha1", base32nopad.decode(secret)).update(counter).digest();
  const number = digest.readUInt32BE(digest.at(-1) & 15) & 0x7fffffff;
  return String(number % 1_000_000).padStart(6, "0");
}
