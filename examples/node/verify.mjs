// Checking what came back against what was sent. Each function throws unless it is sound.
import { createHash } from "node:crypto";
import { schnorr, secp256k1 } from "@noble/curves/secp256k1.js";
import * as btc from "@scure/btc-signer";

const OPTIONS = { unknown: "ignore", allowUnknownOutputs: true, allowLegacyWitnessUtxo: true };
const DER = { format: "der", prehash: false };

const hex = bytes => Buffer.from(bytes).toString("hex");
const sha256 = bytes => createHash("sha256").update(bytes).digest();
const inputsOf = tx => Array.from({ length: tx.inputsLength }, (_, index) => tx.getInput(index));
const coinOf = input => input.nonWitnessUtxo?.outputs[input.index] ?? input.witnessUtxo;

export function readPsbt(bytes) {
  const psbt = btc.Transaction.fromPSBT(bytes, OPTIONS);
  if (psbt.lockTime !== psbt.opts.lockTime) {
    throw new Error("a Coldcard ignores the lock time that the inputs require");
  }
  return psbt;
}

// Base64 of the PSBT that was sent, plus the answer's valid signatures. Every input needs one.
export function signedPsbt(sent, answer) {
  const returned = btc.Transaction.fromPSBT(Buffer.from(answer, "base64"), OPTIONS);
  const offered = inputsOf(returned).map(input => [
    input.tapKeySig,
    ...(input.partialSig ?? []).map(([, signature]) => signature),
  ]);
  addSignatures(sent, offered);
  return Buffer.from(sent.toPSBT()).toString("base64");
}

// Hex of the final transaction, which must be the one that its valid signatures make.
export function finalTransaction(sent, answer) {
  const { inputs, witnesses } = btc.RawTx.decode(Buffer.from(answer, "hex"));
  const offered = inputs.map((input, index) => [
    ...btc.Script.decode(input.finalScriptSig),
    ...(witnesses?.[index] ?? []),
  ]);
  addSignatures(sent, offered);
  sent.finalize();
  if (sent.hex !== answer) throw new Error("the bunker returned another transaction");
  return answer;
}

function addSignatures(psbt, offered) {
  inputsOf(psbt).forEach((input, index) => {
    const signatures = (offered[index] ?? []).filter(item => item?.length > 8);
    const fields = newSignatures(psbt, index, signatures);
    if (!fields) throw new Error(`input ${index} has no new signature that verifies`);
    psbt.updateInput(index, fields, true);
  });
}

function newSignatures(psbt, index, signatures) {
  const input = psbt.getInput(index);
  const { txType, last, lastScript, sighash } = btc.getInputType(input, true);
  if (txType === "taproot") {
    const coins = inputsOf(psbt).map(coinOf);
    const scripts = coins.map(coin => coin.script);
    const digest = psbt.preimageWitnessV1(index, scripts, sighash, coins.map(coin => coin.amount));
    const flag = sighash ? hex([sighash]) : "";
    const tapKeySig = signatures.find(
      item => hex(item.slice(64)) === flag && schnorr.verify(item.slice(0, 64), digest, last.pubkey),
    );
    return tapKeySig && { tapKeySig };
  }

  const code = last.type === "wpkh" ? btc.OutScript.encode({ ...last, type: "pkh" }) : lastScript;
  const digest =
    txType === "segwit"
      ? psbt.preimageWitnessV0(index, code, sighash, coinOf(input).amount)
      : psbt.preimageLegacy(index, code, sighash);
  const known = (input.partialSig ?? []).map(([pubkey]) => hex(pubkey));
  const partialSig = [];
  for (const [pubkey] of input.bip32Derivation ?? []) {
    const signature = signatures.find(
      item => item.at(-1) === sighash && secp256k1.verify(item.slice(0, -1), digest, pubkey, DER),
    );
    if (signature && !known.includes(hex(pubkey))) partialSig.push([pubkey, signature]);
  }
  return partialSig.length > 0 && { partialSig };
}

// Older firmware gives a segwit signature a classic header byte, so only its recovery id counts.
export function checkMessage(text, signature, address, segwit) {
  const raw = Buffer.from(signature, "base64");
  const prefix = Buffer.from([24, ...Buffer.from("Bitcoin Signed Message:\n"), text.length]);
  const digest = sha256(sha256(Buffer.concat([prefix, Buffer.from(text)])));
  const pubkey = secp256k1.Signature.fromBytes(raw.subarray(1))
    .addRecoveryBit((raw[0] - 27) & 3)
    .recoverPublicKey(digest)
    .toBytes();
  const pay = segwit ? btc.p2wpkh : btc.p2pkh;
  if (![btc.NETWORK, btc.TEST_NETWORK].some(network => pay(pubkey, network).address === address)) {
    throw new Error("the signature is not of this message by that address");
  }
}

// A PSBT that reaches the policy, spends no budget and can never be signed: it moves an invented
// coin to "change" under a key that the device does not have.
export function decoy(xfp) {
  const pubkey = secp256k1.getPublicKey(secp256k1.utils.randomSecretKey());
  const coin = { script: btc.p2wpkh(pubkey).script, amount: 1000n };
  const bip32Derivation = [[pubkey, { fingerprint: parseInt(xfp, 16), path: [0] }]];
  const psbt = new btc.Transaction();
  psbt.addInput({ txid: sha256(pubkey), index: 0, witnessUtxo: coin, bip32Derivation });
  psbt.addOutput({ ...coin, bip32Derivation });
  return Buffer.from(psbt.toPSBT());
}
