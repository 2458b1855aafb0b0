import assert from "node:assert/strict";
import { createHash, createPrivateKey, sign } from "node:crypto";
import { test } from "node:test";

import { NoAnswer, Revoked } from "rollproof-client";

import {
  createClient,
  D20,
  waitUntil,
  parameters,
  invitePlayer,
  dropResponses,
  modifyResponses,
} from "./helpers.js";
import { OGRE, PARTY, openSession } from "./helpers.js";

async function assertMatchesServer(session) {
  await session.refresh();
  const serverState = await createClient().session({ id: session.id }, { token: session.token });
  const { sequence, characters, players, me } = serverState;
  assert.deepEqual(
    [session.sequence, [...session.characters.values()], [...session.players.values()], session.me],
    [sequence, characters, players, me],
  );
}

test("client state matches the server's", async () => {
  const owner = await createClient().openSession({
    characters: parameters.party,
    allowFaces: true,
  });
  const player = await createClient().joinSession(owner.id, await invitePlayer(owner));
  const viewer = await createClient().joinSession(owner.id, owner.viewerToken);
  const steps = [
    ...parameters.actions,
    ["setCharacter", OGRE],
    ["invitePlayer", { name: "Player", characters: [], operations: ["wakeUp"], faces: true }],
    ["resolveAreaHit", { targets: [{ character: "ogre" }, { character: "belorgt" }] }],
    ["revertEntry", { sequence: parameters.actions.length + 5, reason: "A slip" }],
    ["resolveCast", { character: "mira", cost: 1 }, { secret: true }],
    ["resolveHit", { character: "ogre" }],
    ["revealEntries", { through: parameters.actions.length + 8 }],
    ["correctCharacter", { character: "ogre", reason: "Seen", hidden: false }],
    ["correctCharacter", { character: "goblin", reason: "Unseen", hidden: true }],
    ["removeCharacter", { character: "ogre" }],
    ["closeSession"],
  ];
  for (const [operation, ...rest] of steps) {
    await owner[operation](...rest);
    for (const reader of [owner, player, viewer]) await assertMatchesServer(reader);
  }
  await assertMatchesServer(
    await createClient().joinSession(owner.id, player.token, { after: -1 }),
  );
  assert.deepEqual([owner.status, viewer.status], ["closed", "closed"]);
  assert((await viewer.verifyLog()).valid);

  const entries = await owner.entries();
  const serverState = await createClient().call(
    "sessionEntries",
    { id: owner.id },
    { token: owner.token },
  );
  for (const [index, { characters, ...serverEntry }] of serverState.entries()) {
    for (const field in serverEntry) assert.deepEqual(entries[index][field], serverEntry[field]);
    assert.deepEqual(
      entries[index].changed,
      characters.map(({ id }) => id),
    );
  }
});

test("entries arrive once and in order", async () => {
  const owner = await openSession();
  const receivedSequences = [[], [], [], []];
  const players = [];
  for (const [index, sequences] of receivedSequences.entries()) {
    const token = await invitePlayer(owner, { name: `Player ${index}` });
    const onEntry = (entry) => sequences.push(entry.sequence);
    players.push(await createClient().joinSession(owner.id, token, { after: -1, onEntry }));
  }
  const subscriptions = players.map((player) => player.follow());
  const results = await Promise.all(
    players.flatMap((player) => [1, 2, 3].map(() => player.rollDice(D20))),
  );
  assert(results.every(({ committed }) => committed));
  await owner.closeSession();
  assert.deepEqual(await Promise.all(subscriptions), Array(4).fill("closed"));
  for (const sequences of receivedSequences) assert.deepEqual(sequences, [...Array(22).keys()]);
});

test("expectedSequence allows for key registration", async () => {
  const owner = await openSession();
  await owner.rollDice(D20, { expectedSequence: 0 });
  await assert.rejects(owner.rollDice(D20, { expectedSequence: 1 }), { code: "STALE_SEQUENCE" });
  await owner.rollDice(D20, { expectedSequence: 2 });
});

test("a stale session's roll is committed", async () => {
  const owner = await openSession();
  const staleSession = await createClient().joinSession(owner.id, owner.token);
  await owner.rollDice(D20);
  assert((await staleSession.rollDice(D20)).committed);
});

test("a hidden character's actions are sealed", async () => {
  const owner = await createClient().openSession({ characters: [{ ...PARTY[1], hidden: false }] });
  const viewer = await createClient().joinSession(owner.id, owner.viewerToken);
  const observed = [];
  for (const hidden of [false, true, undefined, null, false, true]) {
    await owner.setCharacter({ ...OGRE, hidden });
    observed.push(owner.characters.get("ogre").hidden);
  }
  assert.deepEqual(observed, [false, true, true, true, false, true]);
  const roll = await owner.rollDice({ ...D20, character: "ogre" });
  const hit = await owner.resolveHit({ character: "belorgt", by: "ogre", damage: "2d6" });
  assert(roll.committed && hit.committed);
  await assertMatchesServer(viewer);
  const last = await viewer.entries({ after: viewer.sequence - 2 });
  assert(last[0].sealed && last[1].sealed);
});

test("a sealed result lists what is not proved", async () => {
  const owner = await openSession();
  await owner.setCharacter(OGRE);
  const player = await createClient().joinSession(
    owner.id,
    await invitePlayer(owner, { targetsAnyone: true }),
  );
  const hit = await player.resolveHit({ character: "ogre", by: "mira" });
  assert.deepEqual([hit.sealed, hit.outcome, hit.rolls], [true, null, []]);
  assert.doesNotMatch(hit.proved.join(), /could not pick|input that you sent/);
  assert.match(hit.notProved.join(), /input that you sent.*sealed from you/);

  await owner.revealEntries({ sequences: [hit.receipt.sequence] });
  const [revealed] = await player.entries({ after: hit.receipt.sequence - 1, first: 1 });
  assert.deepEqual([revealed.receipt.id, revealed.outcome.saves.length], [hit.receipt.id, 1]);
  await assertMatchesServer(player);
});

test("a withheld disclosure is detected", async () => {
  const owner = await openSession();
  const withholdingFetch = modifyResponses("roll-dice", (response) => {
    response.receipt.token = response.receipt.token.replace(/~.*/, "~");
    return { ...response, sealed: true, outcome: null, rolls: [], summary: response.notice };
  });
  const player = await createClient({ fetch: withholdingFetch }).joinSession(
    owner.id,
    await invitePlayer(owner),
  );
  await assert.rejects(player.rollDice(D20, { secret: true }), /no hidden character/);
});

test("modified characters are detected", async () => {
  const modifyingFetch = modifyResponses(
    "resolve-hit",
    (response) => void (response.characters[0].combatant.wounds += 1),
  );
  const session = await createClient({ fetch: modifyingFetch }).openSession({ characters: PARTY });
  await assert.rejects(session.resolveHit({ character: "belorgt" }), /response\.characters/);
});

test("a modified snapshot is detected", async () => {
  const owner = await openSession();
  const modifyingFetch = modifyResponses(
    "/session",
    (serverState) => void (serverState.characters[0].caster.die = "D4"),
  );
  const session = await createClient({ fetch: modifyingFetch }).joinSession(owner.id, owner.token);
  await assert.rejects(session.resolveCast({ character: "mira", cost: 1 }), { check: "STATE" });
});

test("old entries do not revert characters", async () => {
  const owner = await openSession();
  for (const die of ["D4", "D6"]) await owner.setCharacter({ id: "mira", caster: { die } });
  const observed = [];
  const onEntry = (entry, { characters }) =>
    observed.push([entry.sequence, characters.get("mira").caster.die]);
  const lateViewer = await createClient().joinSession(owner.id, owner.viewerToken, {
    after: 0,
    onEntry,
  });
  await lateViewer.entries();
  assert.deepEqual(observed, [
    [1, "D6"],
    [2, "D6"],
  ]);
});

test("short pages lose no entry", async () => {
  const owner = await openSession();
  for (let count = 0; count < 4; count++) await owner.rollDice(D20);
  const shortPageClient = createClient({
    fetch: modifyResponses("session-entries", (page) => page.slice(0, 1)),
  });
  const session = await shortPageClient.joinSession(owner.id, owner.token, { after: -1 });
  await owner.rollDice(D20);
  assert.equal((await session.rollDice(D20)).receipt.sequence, 8);
  assert.equal((await session.entries()).length, 9);
  for (let count = 0; count < 2; count++) await owner.rollDice(D20);
  await session.refresh();
  assert.equal(session.sequence, 10);
});

test("a seeded session's dice are reported", async () => {
  const session = await createClient().openSession({ seed: "dragon" });
  assert.match((await session.rollDice(D20)).notProved.join(), /left to chance/);
});

test("a pending action precedes the next", async () => {
  const settled = [];
  const lossyClient = createClient({ fetch: dropResponses("roll-dice", 2), attempts: 1 });
  const session = await lossyClient.openSession(
    {},
    { onSettled: (settlement) => settled.push(settlement) },
  );
  await assert.rejects(session.rollDice(D20), NoAnswer);
  await assert.rejects(session.rollDice(D20), { action: null, message: /not sent/ });
  assert.equal((await session.rollDice(D20)).receipt.sequence, 3);
  assert.deepEqual(
    settled.map(({ result }) => result.receipt.sequence),
    [2],
  );
});

test("two clients resend one action once", async () => {
  const [owner, store] = [await openSession(), new Map()];
  const failingFetch = (url, request) =>
    url.endsWith("roll-dice") ? Promise.reject(new TypeError()) : fetch(url, request);
  const first = await createClient({ store, fetch: failingFetch, attempts: 1 }).joinSession(
    owner.id,
    owner.token,
  );
  await assert.rejects(first.rollDice({ ...D20, label: "Once" }), NoAnswer);
  for (const copy of [structuredClone(store), store]) {
    await owner.rollDice(D20);
    const settled = [];
    const onSettled = ({ result }) => settled.push(result.receipt.sequence);
    await createClient({ store: copy }).joinSession(owner.id, owner.token, { onSettled });
    assert.deepEqual([settled, copy.size], [[4], 1]);
  }
  assert.equal((await owner.entries()).filter((entry) => entry.claims.input.label).length, 1);
});

test("subscriptions and actions report revocation", async () => {
  const [owner, statuses] = [await openSession(), []];
  const token = await invitePlayer(owner);
  const subscriber = await createClient().joinSession(owner.id, token, {
    onStatus: (status) => statuses.push(status),
  });
  const idle = await createClient().joinSession(owner.id, token);
  const rejection = assert.rejects(subscriber.follow(), Revoked);
  await waitUntil(() => subscriber.status === "live");
  await owner.revokePlayer({ name: "Player" });
  await rejection;
  await assert.rejects(idle.rollDice(D20), Revoked);
  assert.deepEqual(statuses, ["live", "revoked"]);
});

test("a subscription survives rotation until deletion", async () => {
  const owner = await createClient({ fetch: dropResponses("-token", 1) }).openSession();
  const [oldToken, subscription] = [owner.token, owner.follow()];
  await waitUntil(() => owner.status === "live");
  await owner.rotateToken({ role: "OWNER" });
  assert.notEqual(owner.token, oldToken);
  const other = await createClient().joinSession(owner.id, owner.token);
  await other.rollDice(D20);
  await waitUntil(() => owner.sequence === 3);
  await owner.deleteSession();
  assert.equal(await subscription, "deleted");
});

test("deletion survives a lost response", async () => {
  const owner = await createClient({ fetch: dropResponses("delete-session", 1) }).openSession();
  await owner.deleteSession();
  assert.equal(owner.status, "deleted");
  await assert.rejects(createClient().deleteSession(owner.id, { token: owner.token }), /session/);
});

test("token rotation survives a lost response", async () => {
  const store = new Map();
  const owner = await createClient({
    store,
    fetch: dropResponses("-token"),
    attempts: 1,
  }).openSession();
  await assert.rejects(owner.rotateToken({ role: "OWNER" }), NoAnswer);
  const rejoined = await createClient({ store }).joinSession(owner.id, owner.token);
  assert.equal((await rejoined.rollDice(D20)).receipt.sequence, 3);
});

test("follow works again after leave", async () => {
  const owner = await openSession();
  for (let round = 0; round < 2; round++) {
    const subscription = owner.follow();
    await waitUntil(() => owner.status === "live");
    owner.leave();
    assert.equal(await subscription, "idle");
  }
});

test("an action detects a closed session", async () => {
  const owner = await openSession();
  const player = await createClient().joinSession(owner.id, await invitePlayer(owner));
  await owner.closeSession();
  await assert.rejects(player.rollDice(D20), { code: "SESSION_CLOSED" });
  assert.equal(player.status, "closed");
});

test("openSession survives a rate limit", async () => {
  const errors = [{ code: "RATE_LIMITED", message: "Wait.", field: [] }];
  const rateLimitedFetch = (url, request) =>
    url.endsWith("session-entries")
      ? Response.json({ errors }, { status: 429 })
      : fetch(url, request);
  const store = new Map();
  await assert.rejects(
    createClient({ store, fetch: rateLimitedFetch, attempts: 1 }).openSession(),
    NoAnswer,
  );
  const [{ result }] = await createClient({ store }).settle();
  assert.equal(result.me.role, "OWNER");
});

test("a missing nextCommitment is detected", async () => {
  const owner = await openSession();
  await owner.rollDice(D20);
  const key = createPrivateKey(parameters.signingKey);
  const forgingFetch = modifyResponses("session-entries", (page) => {
    for (const { receipt } of page.filter(({ sequence }) => sequence === 1)) {
      const [header, payload] = receipt.token.split(".");
      const claims = JSON.parse(Buffer.from(payload, "base64url"));
      delete claims.session.nextCommitment;
      const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
      receipt.token = `${signed}.${sign(null, Buffer.from(signed), key).toString("base64url")}`;
      receipt.id = createHash("sha256").update(receipt.token).digest("hex");
    }
  });
  for (const after of [0, 1]) {
    const joinPromise = createClient({ fetch: forgingFetch }).joinSession(owner.id, owner.token, {
      after,
    });
    await assert.rejects(joinPromise, { check: "COMMITMENT", message: /always does/ });
  }
});
