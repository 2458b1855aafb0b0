import assert from "node:assert/strict";
import { test } from "node:test";

import { createClient, invitePlayer, OGRE, PARTY } from "./helpers.js";

async function assertMatchesServer(session) {
  await session.refresh();
  const { characters } = await createClient().session({ id: session.id }, { token: session.token });
  assert.deepEqual([...session.characters.values()], characters);
}

test("readers follow edits and their reverts", async () => {
  const bryn = { id: "bryn", sheet: { hp: 12, xp: 9 } };
  const owner = await createClient().openSession({ characters: [bryn] });
  const viewer = await createClient().joinSession(owner.id, owner.viewerToken);
  const before = owner.characters.get("bryn");
  const correction = { character: "bryn", reason: "A typo" };
  for (const [operation, input] of [
    ["correctCharacter", { ...correction, sheet: { hp: 5 } }],
    ["correctCharacter", { ...correction, sheet: { removeValues: ["xp"] } }],
    ["correctCharacter", { ...correction, caster: { die: "D8" }, adventurer: {} }],
    ["correctCharacter", { ...correction, hidden: true }],
    ["setCharacter", { id: "bryn", pack: { supplies: [] } }],
    ["removeCharacter", { character: "bryn" }],
  ]) {
    await owner[operation](input);
    const lateViewer = await createClient().joinSession(owner.id, owner.viewerToken);
    await owner.revertEntry({ sequence: owner.sequence, reason: "Undo" });
    for (const reader of [owner, viewer, lateViewer]) await assertMatchesServer(reader);
    assert.deepEqual(viewer.characters.get("bryn"), before);
  }
  await owner.setTurns({ order: [], round: 0 });
  assert((await viewer.verifyLog()).valid);
});

test("a rejected action on a hidden character is sealed", async () => {
  const owner = await createClient().openSession({ characters: PARTY });
  await owner.setCharacter({ ...OGRE, combatant: null });
  const player = await createClient().joinSession(
    owner.id,
    await invitePlayer(owner, { targetsAnyone: true }),
  );
  const response = await player.resolveHit({ character: "ogre", by: "mira" });
  assert.match(response.summary, /has no effect/);
  await player.rollDice({ notation: "1d20" });
  for (const reader of [owner, player]) {
    await assertMatchesServer(reader);
    assert((await reader.verifyLog()).valid);
  }
  assert.equal((await owner.entries()).at(-2).operation, "refuseAction");
});
