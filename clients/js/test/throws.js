// Signing and throwing with default options, and detection of a malicious server.

import assert from "node:assert/strict";
import { test } from "node:test";

import { newSigningKey, ProofError } from "rollproof-client";

import {
  createClient,
  D20,
  waitUntil,
  parameters,
  invitePlayer,
  dropResponses,
  modifyResponses,
  OGRE,
  openSession,
} from "./helpers.js";

const TO_PLAYER = { call: { thrower: "Player" } };
const getAlertCodes = ({ alerts }) => alerts.map(({ code }) => code);
const buildErrorResponse = (code) =>
  Response.json({ errors: [{ code, message: "No.", field: [] }] }, { status: 422 });

/** Return a `fetch` that passes requests for `route` to `handler`, which may return a response. */
const interceptRequests = (route, handler) => async (url, request) =>
  (url.endsWith(route) && (await handler(JSON.parse(request.body)))) || fetch(url, request);

/** Return a new player's session, with its key registered. */
async function joinAsPlayer(owner, options, overrides) {
  const token = await invitePlayer(owner, overrides);
  const player = await createClient(options).joinSession(owner.id, token, { onAlert() {} });
  await player.resolveCast({ character: "mira", cost: 1 });
  return player;
}

async function startSubscription(session) {
  const subscription = session.follow();
  await waitUntil(() => session.status === "live");
  return { subscription };
}

test("only calls without ask are automatic", async () => {
  const owner = await openSession();
  await owner.setCharacter(OGRE);
  const player = await createClient().joinSession(owner.id, await invitePlayer(owner));
  const { subscription } = await startSubscription(player);
  assert.deepEqual(await owner.throwers(), [{ name: "Player", key: player.publicKey }]);
  const confirmedCall = await owner.rollDice(D20, { call: { thrower: "Player", ask: true } });
  const sealedCall = await owner.resolveHit({ character: "ogre", damage: "2d6" }, TO_PLAYER);
  assert.deepEqual([sealedCall.outcome, sealedCall.rolls], [null, []]);
  assert.equal((await owner.waitFor(sealedCall.call.sequence)).outcome.saves.length, 2);
  assert((await player.waitFor(sealedCall.call.sequence)).sealed);
  assert.deepEqual([...player.calls.keys()], [confirmedCall.call.sequence]);
  const { outcome } = await player.throwDice(confirmedCall.call.sequence);
  assert.deepEqual((await owner.waitFor(confirmedCall.call.sequence)).outcome, outcome);
  await owner.closeSession({ reveal: true });
  await subscription;
  const { proved } = await player.verifyLog();
  assert(proved.includes(`"Player" threw 2 rolls with your key ${player.fingerprint}.`));
  assert.deepEqual([owner.alerts, player.alerts], [[], []]);
});

test("concurrent players each send one request", async () => {
  const [owner, players, subscriptions] = [await openSession(), [], []];
  let rolls = 0;
  const countingFetch = interceptRequests("roll-dice", () => void rolls++);
  for (let index = 0; index < 6; index++) {
    const token = await invitePlayer(owner, { name: `Player ${index}` });
    players.push(await createClient({ fetch: countingFetch }).joinSession(owner.id, token));
    subscriptions.push((await startSubscription(players.at(-1))).subscription);
  }
  const results = await Promise.all(players.map((player) => player.rollDice(D20)));
  assert(results.every(({ committed }) => committed));
  assert.equal(rolls, 6);
  await owner.closeSession();
  await Promise.all(subscriptions);
});

test("a reconnecting player throws open calls", async () => {
  const [owner, store] = [await openSession(), new Map()];
  const { token } = await joinAsPlayer(owner, { store });
  const { call } = await owner.rollDice(D20, TO_PLAYER);
  await owner.addNote({ text: "Waiting." });
  const lossyClient = createClient({ store, fetch: dropResponses("throw-dice", 2), attempts: 1 });
  const player = await lossyClient.joinSession(owner.id, token);
  const { subscription } = await startSubscription(player);
  assert.equal((await owner.waitFor(call.sequence)).answers, call.sequence);
  await owner.closeSession();
  await subscription;
  assert.deepEqual(player.alerts, []);
});

test("a shared key is registered once", async () => {
  const [owner, signingKey] = [await openSession(), newSigningKey()];
  const join = () => createClient({ signingKey }).joinSession(owner.id, owner.token);
  const sessions = await Promise.all([join(), join(), join()]);
  await Promise.all(sessions.flatMap((session) => [session.rollDice(D20), session.rollDice(D20)]));
  const entries = await owner.entries({ after: 0 });
  assert.deepEqual(
    entries.map(({ operation }) => operation),
    ["registerKey", ...Array(6).fill("rollDice")],
  );
});

test("both clients derive the same key", async () => {
  const session = await createClient({ signingKey: parameters.secret }).openSession();
  assert.equal(session.fingerprint, parameters.fingerprint);
});

test("old keys are replaced at the limit", async () => {
  const owner = await openSession();
  for (let run = 0; run < 7; run++) {
    assert(
      (await (await createClient().joinSession(owner.id, owner.token)).rollDice(D20)).committed,
    );
  }
  assert((await owner.verifyLog()).valid);
});

test("a rejected roll reuses its signature", async () => {
  const [owner, signatures] = [await openSession(), []];
  const errorCodes = ["COST_TOO_HIGH", "REQUEST_ID_REUSED", "BAD_SIGNATURE"];
  const handler = async ({ signature }) => {
    await owner.rollDice(D20);
    return signatures.push(signature) <= 3 && buildErrorResponse(errorCodes[signatures.length - 1]);
  };
  const player = await joinAsPlayer(owner, { fetch: interceptRequests("roll-dice", handler) });
  for (const expected of [{ code: errorCodes[0] }, { code: errorCodes[1] }, { check: "THROW" }]) {
    await assert.rejects(player.rollDice(D20), expected);
  }
  assert((await player.rollDice(D20)).committed);
  assert.equal(new Set(signatures).size, 1);
});

test("a dropped signature is detected", async () => {
  const strippingFetch = (url, request) =>
    fetch(url, { ...request, body: request.body?.replace(/,"signature":"[^"]*"/, "") });
  const owner = await createClient({ fetch: strippingFetch }).openSession();
  await assert.rejects(owner.rollDice(D20), { check: "SOURCE" });
});

test("foreign keys and rolls raise alerts", async () => {
  const owner = await openSession();
  const player = await joinAsPlayer(owner);
  await (await createClient().joinSession(owner.id, player.token)).rollDice(D20);
  await (await createClient({ prove: false }).joinSession(owner.id, player.token)).rollDice(D20);
  await player.refresh();
  assert.deepEqual(getAlertCodes(player), ["OTHER_KEY", "NOT_YOURS"]);
  assert.match((await player.verifyLog()).notProved.join(), /That you made 2 rolls in your name/);
});

for (const [code, handler] of Object.entries({
  THROW_REFUSED: () => buildErrorResponse("FORBIDDEN"),
  CALL_DROPPED: async (owner, call) => void (await owner.cancelCall({ call, reason: "A slip" })),
})) {
  test(`a discarded throw raises ${code}`, async () => {
    const owner = await openSession();
    const fetch = interceptRequests("throw-dice", ({ input }) => handler(owner, input.call));
    const player = await joinAsPlayer(owner, { fetch });
    await owner.rollDice(D20, TO_PLAYER);
    await player.refresh();
    assert.deepEqual(getAlertCodes(player), [code]);
    assert.match((await player.verifyLog()).notProved.join(), /That no bad roll was dropped/);
  });
}

test("a forged call is not thrown", async () => {
  const [owner, store] = [await openSession(), new Map()];
  const { token } = await joinAsPlayer(owner, { store });
  await owner.rollDice(D20, TO_PLAYER);
  const fetch = modifyResponses(
    "/session",
    (snapshot) => void (snapshot.calls[0].id = "0".repeat(64)),
  );
  const player = await createClient({ store, fetch }).joinSession(owner.id, token);
  await assert.rejects(player.refresh(), ProofError);
  await owner.refresh();
  assert.equal(owner.calls.size, 1);
});

test("turns and notes update the state", async () => {
  const owner = await openSession();
  await owner.setTurns({ order: ["mira", "belorgt"] });
  const player = await createClient().joinSession(owner.id, await invitePlayer(owner));
  await player.endTurn();
  await player.addNote({ text: "Hm." }, { secret: true });
  assert.equal(player.turn.character, "belorgt");
  await owner.removeCharacter({ character: "belorgt" });
  assert.deepEqual(owner.turn, { order: ["mira"], character: "mira", round: 2 });
});
