// The control page: it polls /_fake/overview and draws it.
// Everything is drawn with `el`, which makes text nodes, so users' text stays text.

const POLL_MS = 500;
const QUESTIONS = {
  transaction: "The Coldcard asks: sign this payment?",
  message: "The Coldcard asks: sign this message?",
  policy: "The Coldcard asks: start HSM mode with this policy?",
  wallet: "The Coldcard asks about a multisig wallet",
  address: "The Coldcard shows an address",
};
const FRAME_KINDS = { in: "client", out: "bunker", withheld: "never sent" };
const REMEDIES = {
  shut_down: [["Reboot device", "reboot"]],
  unplugged: [["Plug in", "plug"]],
  device_dropped: [["Let 15 s pass", "advance", { seconds: 15 }], ["Restart bunker", "restart_bunker"]],
  exited: [["Reboot device", "reboot"], ["Restart bunker", "restart_bunker"]],
};
const CHAINS = { BTC: "Mainnet (BTC)", XTN: "Testnet (XTN)", XRT: "Regtest (XRT)" };
const USER_MODES = { totp: "a TOTP code", hotp: "a HOTP code", password: "a password" };

const byId = id => document.getElementById(id);
const sats = amount => `${amount.toLocaleString("en")} sats`;
const hint = text => el("p", { className: "hint" }, text);

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function duration(seconds) {
  if (seconds < 90) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  const hours = `${Math.floor(minutes / 60)} h`;
  return minutes % 60 ? `${hours} ${minutes % 60} min` : hours;
}

// Redraws only on a change, so that a selection, a tick or an opened line survives the poll.
function draw(target, data, build) {
  const key = JSON.stringify(data);
  if (target.drawn === key) return;
  target.drawn = key;
  const opened = new Set([...target.querySelectorAll("details[open]")].map(each => each.key));
  target.replaceChildren(...[build(data)].flat().filter(Boolean));
  for (const each of target.querySelectorAll("details")) each.open = opened.has(each.key);
}

const write = (id, text) => draw(byId(id), text, String);

// Talking to the fake

async function call(path, body, method = body ? "POST" : "GET") {
  const response = await fetch(`/_fake/${path}`, { method, body: body && JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Runs what a control does, and puts the result or the error beside it.
async function act(control, action) {
  const output = control.closest(".card, .notice, #fund").querySelector("output");
  const say = (textContent, className) => Object.assign(output, { textContent, className });
  say("", "");
  try {
    await action(say);
  } catch (error) {
    say(error.message, "bad");
  }
  await refresh();
}

function onSubmit(id, action) {
  const form = byId(id);
  const button = form.querySelector("button");
  form.onsubmit = async event => {
    event.preventDefault();
    button.disabled = true; // a payment can wait for long, and a browser has few connections
    await act(form, say => action(form.elements, say));
    button.disabled = false;
  };
}

// Drawing

function drawFacts(state) {
  const facts = [[`Firmware ${state.firmware}`], [CHAINS[state.chain]]];
  if (!state.powered) facts.push(["Coldcard shut down", "bad"]);
  else if (!state.plugged) facts.push(["Coldcard unplugged", "bad"]);
  else if (state.hsm) facts.push(["Coldcard in HSM mode", "good"]);
  else facts.push(["Coldcard outside HSM mode", "waiting"]);
  if (state.exited) facts.push(["Bunker exited", "bad"]);
  else if (state.bunker && state.trouble.length) facts.push(["Bunker cannot sign", "bad"]);
  else if (state.bunker) facts.push(["Bunker ready", "good"]);
  if (!state.card_inserted) facts.push(["Card ejected", "waiting"]);
  draw(byId("facts"), facts, () => facts.map(([text, className = ""]) => el("li", { className }, text)));
}

function troubleNotice(id) {
  const buttons = (REMEDIES[id] ?? []).map(([label, event, args = {}]) =>
    el("button", { onclick: ({ target }) => act(target, () => call(`events/${event}`, args)) }, label));
  return el("section", { className: "notice bad" },
    el("h2", {}), el("p", { className: "row" }, el("span", {}), buttons), el("output", {}));
}

// The words hold a countdown. They are drawn apart, or a button could vanish in mid-click.
function drawTrouble(troubles) {
  draw(byId("trouble"), troubles.map(({ id }) => id), ids => ids.map(troubleNotice));
  troubles.forEach(({ what, recovery }, index) => {
    const notice = byId("trouble").children[index];
    draw(notice.querySelector("h2"), what, String);
    draw(notice.querySelector("span"), recovery, String);
  });
}

function drawQuestion({ waiting_for_approval: subject, screen }) {
  const notice = byId("waiting");
  const isNew = subject && notice.hidden;
  notice.hidden = !subject;
  write("question", QUESTIONS[subject] ?? "");
  write("screen", screen ?? "");
  if (isNew) notice.scrollIntoView({ block: "nearest" });
}

function ruleLine(rule, index) {
  const cap = rule.max_amount !== null && `At most ${sats(rule.max_amount)} a payment.`;
  const left = Math.max(rule.budget - rule.spent, 0);
  const budget = rule.budget !== null && [
    el("progress", { max: rule.budget || 1, value: left }),
    el("strong", {}, `${sats(left)} left`),
    ` of ${sats(rule.budget)}. `,
  ];
  return el("div", { className: "rule" },
    el("strong", {}, `Rule ${index + 1}: `), rule.text, el("div", {}, budget, cap));
}

function ruleLines(rules) {
  if (!rules) return hint("No policy is running, so a person must approve each request. It will appear at the top of this page.");
  if (!rules.length) return hint("This policy has no rules, so it signs no payment.");
  return [hint("The first rule that fits signs the payment. If none fits, it is refused."), ...rules.map(ruleLine)];
}

function periodText(hsm) {
  if (hsm?.renews_in) return `The budgets renew in ${duration(hsm.renews_in)}.`;
  if (!hsm?.rules.some(rule => rule.budget !== null)) return "";
  return `The budgets renew ${duration(hsm.period_minutes * 60)} after the first payment.`;
}

function counterLines(hsm) {
  if (!hsm) return [];
  return [
    `Since the last boot: ${hsm.approvals} approved, ${hsm.refusals} refused (at ${hsm.max_refusals} it shuts down).`,
    `Locker reads: ${hsm.locker_reads} of ${hsm.max_locker_reads} (CKBunker uses one each time it connects).`,
    hsm.last_refusal && `Last refusal: ${hsm.last_refusal}`,
  ].filter(Boolean);
}

function userLine([name, mode]) {
  const show = ({ target }) => act(target, async say => {
    const { code } = await call(`totp?user=${encodeURIComponent(name)}`);
    say(`The code of ${name} at ${new Date().toLocaleTimeString()}: ${code}`, "good");
  });
  return el("p", { className: "row" },
    el("span", {}, el("strong", {}, name), ` approves with ${USER_MODES[mode]}`),
    mode !== "password" && el("button", { onclick: show }, "Show code"));
}

function approverBox(name) {
  return el("label", {}, el("input", { type: "checkbox", name: "user", value: name }), ` ${name} approves`);
}

function keypadHint(hsm) {
  if (hsm?.code_is_typed) return "A code is typed in, and waits for the next payment.";
  if (hsm?.asks_for_local_code) return "A rule wants a code from the person at the device. Leave the field blank to type the right one for the next payment.";
  return "No running rule wants a code from the person at the device.";
}

function frameList(frames) {
  return el("dl", { className: "frames" }, frames.flatMap(({ connection, kind, text }) => [
    el("dt", {}, connection && `#${connection} `, FRAME_KINDS[kind] ?? kind),
    el("dd", { className: kind }, text),
  ]));
}

function paymentLine(payment) {
  const notes = [
    payment.rule && `rule ${payment.rule}`,
    payment.users.length ? `user ${payment.users.join(", ")}` : "no user",
    payment.signed && payment.outcome === "failed" && "but the device signed",
    payment.outcome === "signed" && !payment.answered && "answer lost",
  ];
  const amount = payment.sats === null ? "PSBT not read" : sats(payment.sats);
  return el("details", { key: payment.number },
    el("summary", {},
      el("span", { className: "hint" }, `${payment.number}. `), `${amount} · `,
      el("strong", { className: payment.outcome }, payment.outcome),
      notes.filter(Boolean).map(note => ` · ${note}`),
      payment.reason && el("div", { className: "hint" }, payment.reason)),
    frameList(payment.frames));
}

function hazardLine(hazard) {
  return el("details", { key: `${hazard.id} ${hazard.frames[0]?.number}` },
    el("summary", {},
      el("strong", { className: "bad" }, hazard.id), `: ${hazard.detail}`,
      el("div", { className: "hint" }, hazard.advice)),
    frameList(hazard.frames));
}

function drawRecords(id, records, line, whenEmpty) {
  draw(byId(id), records, () => (records.length ? records.toReversed().map(line) : hint(whenEmpty)));
}

function drawBunker({ bunker, faults, users }) {
  byId("login").hidden = bunker.mode !== "login";
  draw(byId("approvers"), Object.keys(users), names => names.map(approverBox));
  drawRecords("payments", bunker.payments, paymentLine, "None yet. Try a payment, or send one from your client. Each gets a line here that opens to its frames.");
  drawRecords("hazards", bunker.hazards, hazardLine, "None. A hazard is something that a client did which would hurt on a real bunker.");
  write("hazards-title", bunker.hazard_count ? `Hazards (${bunker.hazard_count})` : "Hazards");
  draw(byId("journal"), bunker.journal, entries => frameList(entries.toReversed()));
  const menu = byId("inject").elements.fault;
  draw(menu, Object.keys(bunker.known_faults), names => names.map(name => el("option", {}, name)));
  write("fault-description", bunker.known_faults[menu.value]);
  draw(byId("faults"), faults.filter(fault => fault.live), armed =>
    armed.map(({ name, at }) => el("li", { className: "waiting" }, `${name} is armed at ${at}`)));
}

function drawAll(state) {
  document.title = state.bunker ? "fake-bunker" : "fake-coldcard";
  document.body.classList.toggle("has-bunker", Boolean(state.bunker));
  write("name", document.title);
  drawFacts(state);
  drawTrouble([...state.trouble, ...state.errors.slice(-1).map(error =>
    ({ what: "The fake met something that it cannot do.", recovery: `${error}. A reset clears this.` }))]);
  drawQuestion(state);
  draw(byId("rules"), state.hsm?.rules ?? null, ruleLines);
  write("period", periodText(state.hsm));
  draw(byId("counters"), counterLines(state.hsm), lines => lines.map(hint));
  draw(byId("users"), Object.entries(state.users), users => (users.length ? users.map(userLine) : hint("None.")));
  write("keypad-hint", keypadHint(state.hsm));
  write("policy", state.hsm?.summary ?? "No policy is running.");
  write("descriptor", state.descriptor);
  draw(byId("reset").elements.firmware, state.known_firmwares, releases =>
    [el("option", { value: "" }, "firmware as at the start"), ...releases.map(each => el("option", {}, each))]);
  document.querySelector("[data-event=unplug]").disabled = !state.plugged;
  document.querySelector("[data-event=plug]").disabled = state.plugged;
  document.querySelector("[data-event=eject_sd]").disabled = !state.card_inserted;
  document.querySelector("[data-event=insert_sd]").disabled = state.card_inserted;
  if (state.bunker) drawBunker(state);
}

async function refresh() {
  let state, log;
  try {
    state = await call("overview");
    log = byId("audit-log").open ? await call("audit") : [];
  } catch {
    return drawTrouble([{ what: "The fake does not answer.", recovery: "Start it again, and this page will carry on." }]);
  }
  drawAll(state);
  write("audit", log.toReversed().map(({ path, text }) => `${path}\n${text}`).join("") || "Nothing is logged.");
}

// The controls

for (const button of document.querySelectorAll("[data-event]")) {
  if (button.form) continue;
  button.onclick = () => act(button, async say => {
    await call(`events/${button.dataset.event}`, {});
    if (!button.closest("#waiting")) say(`${button.textContent}: done.`, "hint");
  });
}

onSubmit("pay", async (fields, say) => {
  say("Waiting for the answer…", "hint");
  const { signed, answer } = await call("payments", {
    sats: fields.sats.valueAsNumber,
    to: fields.to.value.trim() || null,
    users: new FormData(byId("pay")).getAll("user"),
  });
  say(answer, signed ? "good" : "bad");
});

onSubmit("keypad", ({ code }) => call("events/local_code", { code: code.value.trim() || null }));

onSubmit("advance", async ({ seconds }, say) => {
  await call("events/advance", { seconds: seconds.valueAsNumber });
  say(`${duration(seconds.valueAsNumber)} passed for budgets and polls.`, "hint");
});

onSubmit("inject", ({ fault }) => call("faults", { name: fault.value }));

onSubmit("reset", async ({ firmware, outside }, say) => {
  const device = {};
  if (firmware.value) device.firmware = firmware.value;
  if (outside.checked) device.policy = null;
  await call("reset", { device });
  for (const output of document.querySelectorAll("output")) output.textContent = "";
  say("The fake has started over.", "good");
});

onSubmit("fund", async (fields, say) => {
  const funding = await call("fund", { address: fields.address.value.trim(), sats: fields.sats.valueAsNumber });
  say(`Output 0 of ${funding.txid} pays it. The transaction: ${funding.transaction}`, "");
});

byId("clear-faults").onclick = ({ target }) => act(target, () => call("faults", null, "DELETE"));
byId("inject").elements.fault.onchange = refresh;
byId("audit-log").ontoggle = refresh;
write("url", location.origin);

(function poll() {
  refresh().finally(() => setTimeout(poll, POLL_MS));
})();
