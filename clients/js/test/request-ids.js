// Retries under a `requestId` that the caller chooses.

import assert from "node:assert/strict";
import { test } from "node:test";

import { NoAnswer } from "rollproof-client";

import { createClient, D20, dropResponses, modifyResponses, openSession } from "./helpers.js";

const POOL = { notation: "20d20" };
const joinAgain = ({ id, token }, options) =>
  createClient(options).joinSession(id, token, { onAlert() {} });
const countEntries = async (session, operation) =>
  (await session.entries()).filter((entry) => entry.operation === operation).length;

test("a stateless retry returns the same dice", async () => {
  const options = { requestId: crypto.randomUUID() };
  const first = await createClient().rollDice(POOL, options);
  const retry = await createClient().rollDice(POOL, options);
  assert.deepEqual(retry.rolls, first.rolls);
  assert.equal(retry.claims.requestId, options.requestId);
  assert.equal(retry.committed, false);
});

test("a stateless retry leaves nothing pending", async () => {
  const lossyClient = createClient({ fetch: dropResponses("roll-dice", 1), attempts: 1 });
  const options = { requestId: crypto.randomUUID() };
  await assert.rejects(lossyClient.rollDice(POOL, options), NoAnswer);
  await lossyClient.rollDice(POOL, options);
  assert.deepEqual(await lossyClient.pending(), []);
});

test("another process gets the stored entry", async () => {
  const [owner, options] = [await openSession({ onAlert() {} }), { requestId: "order 17" }];
  const first = await owner.rollDice(POOL, options);
  const sameProcess = await owner.rollDice(POOL, options);
  const otherProcess = await (await joinAgain(owner)).rollDice(POOL, options);
  const results = [first, sameProcess, otherProcess];
  assert.equal(new Set(results.map(({ receipt }) => receipt.id)).size, 1);
  assert.deepEqual(
    results.map(({ committed }) => committed),
    [true, true, false],
  );
  assert.equal(await countEntries(owner, "rollDice"), 1);
});

test("a retry completes the pending request", async () => {
  const [owner, settled] = [await openSession(), []];
  const lossyClient = createClient({ fetch: dropResponses("roll-dice", 1), attempts: 1 });
  const session = await lossyClient.joinSession(owner.id, owner.token, {
    onSettled: (outcome) => settled.push(outcome),
  });
  await assert.rejects(session.rollDice(POOL, { requestId: "a" }), NoAnswer);
  const retry = await session.rollDice(POOL, { requestId: "a" });
  assert.equal(retry, settled[0].result);
  assert.deepEqual(await session.pending(), []);
  assert.equal(await countEntries(owner, "rollDice"), 1);
});

test("a retry keeps expectedSequence", async () => {
  const owner = await openSession();
  const options = { requestId: "a", expectedSequence: owner.sequence };
  const first = await owner.rollDice(POOL, options);
  const retry = await (await joinAgain(owner)).rollDice(POOL, options);
  assert.equal(retry.receipt.id, first.receipt.id);
});

test("a retry succeeds after the session closes", async () => {
  const owner = await openSession();
  const first = await owner.rollDice(POOL, { requestId: "a" });
  const stale = await joinAgain(owner);
  await owner.closeSession();
  for (const session of [owner, stale, await joinAgain(owner)]) {
    assert.equal((await session.rollDice(POOL, { requestId: "a" })).receipt.id, first.receipt.id);
  }
});

test("management operations accept a requestId", async () => {
  const owner = await openSession();
  for (const requestId of [17, "17"]) await owner.addNote({ text: "Once." }, { requestId });
  assert.equal(await countEntries(owner, "addNote"), 1);
  await assert.rejects(owner.addNote({ text: "Other." }, { requestId: "17" }), {
    code: "REQUEST_ID_REUSED",
  });
  await assert.rejects(owner.addNote({ text: "Other." }, { requestId: {} }), TypeError);
});

test("a rejection never moves an id to another action", async () => {
  const owner = await openSession();
  const invalid = { notation: "2d" };
  await assert.rejects(owner.rollDice(invalid));
  assert.equal((await owner.rollDice(D20, { requestId: "a" })).claims.requestId, "a");
  await assert.rejects(owner.rollDice(invalid, { requestId: "b" }));
  assert.notEqual((await owner.rollDice(D20)).claims.requestId, "b");
  assert.deepEqual(owner.alerts, []);
});

test("a receipt for another id is rejected", async () => {
  const owner = await openSession();
  const other = await owner.rollDice(D20);
  const session = await joinAgain(owner, { fetch: modifyResponses("roll-dice", () => other) });
  await assert.rejects(session.rollDice(D20, { requestId: "a" }), { check: "REQUEST_ID" });
});

test("dice that the server chose are rejected", async () => {
  const withFaces = (url, request) => {
    if (!url.endsWith("roll-dice")) return fetch(url, request);
    const body = { ...JSON.parse(request.body), signature: null, dice: { faces: [1] } };
    return fetch(url, { ...request, body: JSON.stringify(body) });
  };
  const owner = await createClient({ fetch: withFaces }).openSession({ allowFaces: true });
  await assert.rejects(owner.rollDice(D20, { requestId: "a" }), { check: "SOURCE" });
});

const UNKNOWN_CHARACTER = { notation: "d20", character: "x" };
const getProofStatus = ({ committed, turnedAway }) => [committed, turnedAway];

for (const [rejectedIds, requestId, expected] of [
  [["r3"], "r4", [false, 1]],
  [["r3"], null, [false, 1]],
  [[null], "r4", [false, 1]],
  [[null, "r3"], null, [false, 1]],
  [["r2", "r3", "r3"], "r4", [false, 2]],
  [["r3"], "r3", [true, 0]],
  [[null, null], null, [true, 0]],
]) {
  test(`rejections of ${JSON.stringify(rejectedIds)} count against ${requestId}`, async () => {
    const owner = await openSession();
    for (const rejectedId of rejectedIds) {
      await assert.rejects(owner.rollDice(UNKNOWN_CHARACTER, { requestId: rejectedId }));
    }
    await owner.setCharacter({ id: "x" });
    const result = await owner.rollDice(UNKNOWN_CHARACTER, { requestId });
    assert.deepEqual(getProofStatus(result), expected);
    assert.equal(/could not pick/.test(result.proved.join()), result.committed);
    assert.deepEqual(getProofStatus(await owner.rollDice(D20)), [true, 0]);
  });
}

test("a retry reports its own rejections", async () => {
  const owner = await openSession();
  const roll = async (requestId) => getProofStatus(await owner.rollDice(D20, { requestId }));
  await roll("r1");
  await assert.rejects(owner.rollDice(UNKNOWN_CHARACTER, { requestId: "r2" }));
  assert.deepEqual(await roll("r1"), [true, 0]);
  assert.deepEqual(await roll("r3"), [false, 1]);
  assert.deepEqual(await roll("r3"), [false, 1]);
});
