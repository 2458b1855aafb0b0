// Each test needs its own server or proxy, so pytest selects one by name.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { Blocked, Client, Forked, NoAnswer, ProofError } from "rollproof-client";

import { createClient, D20, waitUntil, parameters, dropResponses, OGRE, PARTY } from "./helpers.js";

/** Run the pytest callback `callbackName`, and wait for it to finish. */
async function runCallback(callbackName) {
  console.log(`@ ${callbackName}`);
  await once(process.stdin.resume(), "data");
  process.stdin.pause();
}

const CAST = { cost: 1, caster: { die: "D8" } };

test("a malicious response", async () => {
  const hasFailedCheck = (check) => (error) => error instanceof ProofError && error.check === check;
  if (parameters.statelessCheck)
    await assert.rejects(
      createClient().resolveCast(CAST),
      hasFailedCheck(parameters.statelessCheck),
    );
  const session = await createClient().openSession({ characters: PARTY });
  const playAndRefresh = async () => {
    await session.resolveCast({ cost: 1, character: "mira" });
    await session.refresh();
  };
  await assert.rejects(playAndRefresh, hasFailedCheck(parameters.check));
});

test("a malicious subscription", async () => {
  const owner = await new Client(parameters.directUrl).openSession();
  const operations = [];
  const onEntry = (entry) => operations.push(entry.operation);
  const viewer = await createClient().joinSession(owner.id, owner.viewerToken, { onEntry });
  const rejection = assert.rejects(viewer.follow(), { check: parameters.check });
  await waitUntil(() => viewer.status === "live");
  await owner.rollDice(D20);
  await rejection;
  assert.deepEqual(operations, ["registerKey"]);
});

test("a restored backup", async () => {
  const owner = await createClient().openSession();
  await runCallback("back up");
  await owner.rollDice(D20);
  const join = (options) => createClient().joinSession(owner.id, owner.token, options);
  const statuses = [];
  const subscriber = await join({ onStatus: (status) => statuses.push(status) });
  const [writer, lateSubscriber] = [await join(), await join()];
  const rejection = assert.rejects(subscriber.follow(), Forked);
  await waitUntil(() => subscriber.status === "live");
  await runCallback("restore");
  await rejection;
  assert.deepEqual(statuses, ["live", "forked"]); // From the subscription's LOG_FORKED error.
  await assert.rejects(writer.rollDice(D20), Forked);
  await assert.rejects(join({ after: 3 }), Forked);
  await (await join()).rollDice(D20);
  await assert.rejects(lateSubscriber.follow(), Forked);
  await assert.rejects(owner.rollDice(D20), Forked);
  assert.deepEqual(
    [subscriber.status, writer.status, lateSubscriber.status],
    Array(3).fill("forked"),
  );
});

test("rejected attempts", async () => {
  const session = await createClient().joinSession(parameters.id, parameters.token);
  const [retried, nextRoll] = [await session.rollDice(D20), await session.rollDice(D20)];
  assert.deepEqual(
    [retried.receipt.sequence, retried.committed, retried.turnedAway],
    [5, false, 2],
  );
  assert.doesNotMatch(retried.proved.join(), /could not pick/);
  assert.match(retried.notProved[0], /could not pick the dice: it turned this roll away 2 times/);
  assert.deepEqual([nextRoll.committed, nextRoll.turnedAway], [true, 0]);
});

test("a rejected attempt before a restart", async () => {
  const store = new Map();
  const lossyClient = createClient({ store, fetch: dropResponses("roll-dice"), attempts: 1 });
  await assert.rejects(
    (await lossyClient.joinSession(parameters.id, parameters.token)).rollDice(D20),
    NoAnswer,
  );
  const settled = [];
  const onSettled = ({ result }) => settled.push([result.committed, result.turnedAway]);
  await createClient({ store: structuredClone(store) }).joinSession(
    parameters.id,
    parameters.token,
    { onSettled },
  );
  assert.deepEqual(settled, [[false, 1]]);
});

const isBlocked = (error) =>
  error instanceof Blocked && error.message.includes(parameters.expectedMessage);

test("a blocked request", async () => {
  await assert.rejects(createClient().newCaster(), isBlocked);
});

test("a blocked subscription", async () => {
  await assert.rejects((await createClient().openSession()).follow(), isBlocked);
});

test("a slow log", async () => {
  const session = await createClient({ timeout: 2_000, attempts: 1 }).openSession();
  assert((await session.verifyLog()).valid);
});

test("an idle subscription", async () => {
  const statuses = [];
  const owner = await createClient({ silence: 300 }).openSession(
    {},
    { onStatus: (status) => statuses.push(status) },
  );
  const subscription = owner.follow();
  await waitUntil(() => statuses.length >= 3);
  owner.leave();
  await subscription;
  assert.deepEqual(statuses.slice(0, 3), ["live", "reconnecting", "live"]);
});

test("a rate limit", async () => {
  const statuses = [];
  const recordingFetch = async (url, request) => {
    const response = await fetch(url, request);
    statuses.push(response.status);
    return response;
  };
  const client = createClient({ fetch: recordingFetch, attempts: 2 });
  while (!statuses.includes(429)) await client.newCaster();
  assert.deepEqual(statuses.slice(-2), [429, 200]);
});

test("API keys", async () => {
  const client = createClient();
  await assert.rejects(client.rollDice(D20), { code: "UNAUTHENTICATED" });
  client.apiKey = "open-sesame";
  const session = await client.openSession();

  const lossyClient = createClient({
    apiKey: "open-sesame",
    fetch: dropResponses("roll-dice"),
    attempts: 1,
  });
  const lossySession = await lossyClient.joinSession(session.id, session.token);
  await assert.rejects(lossySession.rollDice(D20), NoAnswer);
  lossyClient.apiKey = "expired";
  await lossySession.settle();
  assert.equal((await lossySession.pending()).length, 1);
  await assert.rejects(lossySession.follow(), { code: "UNAUTHENTICATED" });

  const admin = createClient({ apiKey: "the-admins-own-secret" });
  assert.deepEqual(
    (await admin.sessions()).map(({ id }) => id),
    [session.id],
  );
  const { token } = await admin.rotateToken(session.id, { role: "OWNER" });
  assert.equal((await client.joinSession(session.id, token)).me.role, "OWNER");
  await admin.deleteSession(session.id);
  assert.deepEqual(await admin.sessions(), []);
});

test("a plug-in", async () => {
  const client = createClient();
  const horror = { character: "Mira", nerve: { points: "7" }, shocks: 2 };
  const statelessResult = await client.act("faceHorror", horror);
  assert.equal(statelessResult.rolls.length, 2);
  assert.match(statelessResult.notProved.at(-1), /cannot tell: input\.nerve\.maxPoints\.$/);
  assert((await client.call("horrorOdds", { input: horror })).pointsLost.length);

  const owner = await client.openSession({ characters: PARTY });
  const viewer = await client.joinSession(owner.id, owner.viewerToken);
  const subscription = viewer.follow();
  await owner.setCharacter({ id: "mira", nerve: { points: 1 } });
  await owner.setCharacter({ ...OGRE, nerve: { points: 5 } });
  await owner.odds("horrorOdds", { character: "mira" });
  await owner.act("faceHorror", { character: "ogre" });
  const { outcome } = await owner.act("faceHorror", { character: "mira", shocks: 20 });
  await owner.closeSession();
  await subscription;
  assert.deepEqual(viewer.characters.get("mira").nerve, outcome.nerve);
  const { characters } = await client.session({ id: owner.id }, { token: viewer.token });
  assert.deepEqual([...viewer.characters.values()], characters);
});

test("a plug-in that normalizes its input", async () => {
  const vow = { word: "  BY SALT ", times: 2 };
  const unmodified = await createClient().act("swear", vow);
  assert.match(unmodified.notProved.at(-1), /cannot tell: input\.word\.$/);
  const modifyingFetch = (url, request) =>
    fetch(url, { ...request, body: request.body?.replace('"times":2', '"times":3') });
  await assert.rejects(
    createClient({ fetch: modifyingFetch }).act("swear", vow),
    /request at input\.times\.$/,
  );
});

test("sheets, attacks and a class table", async () => {
  const client = createClient();
  const sheet = { max_hp: 9, abilities: { str: { mod: 3 } } };
  const statelessResult = await client.rollDice({ notation: "1d1+@abilities.str.mod", sheet });
  assert.equal(statelessResult.outcome.total, 4);

  const owner = await client.openSession({ characters: [{ id: "bryn", sheet }] });
  const viewer = await client.joinSession(owner.id, owner.viewerToken);
  await owner.rollDice({ character: "bryn", notation: "2d6r1+@max_hp", dialect: "FOUNDRY" });
  await owner.adjustSheet({ character: "bryn", by: "bryn", name: "max_hp", notation: "@max_hp" });
  await owner.setHouseRules({ classTable: "Class,Level,Track\nFighter,1,d12 7+" });
  const goblin = await client.newMonster({ hitDice: "1", damage: "1d6 spear" });
  const added = await owner.setCharacter({ id: "goblin", ...goblin });
  assert.match(added.notProved.at(-1), /cannot tell: input\.combatant\.row\.$/);
  await owner.resolveHit({ character: "goblin" });
  await viewer.refresh();
  assert.equal(viewer.characters.get("bryn").sheet.values[0].value, 18);
  assert.equal(viewer.characters.get("goblin").attacks.items[0].damage, "1d6");
  assert.deepEqual((await owner.verifyLog()).problems, []);
});
