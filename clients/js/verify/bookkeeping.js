// The entries that manage a session.

import { places, same, sameCharacter, statesOf } from "./characters.js";
import { callOf, isCharacter, isKey, isSealed, throwOf } from "./claims.js";
import {
  isFlag,
  isObject,
  isSequence,
  isText,
  listOf,
  optional,
  own,
  pick,
  shaped,
  without,
} from "./json.js";
import { fail, quote } from "./report.js";
import { passed, turnWithout } from "./turns.js";

const isInvitation = shaped({
  name: isText,
  characters: listOf(isText),
  operations: listOf(isText),
  targetsAnyone: optional(isFlag),
  faces: optional(isFlag),
});

const isCall = shaped({
  operation: isText,
  input: isObject,
  thrower: isText,
  key: isKey,
  ask: optional(isFlag),
});

/** What each does to the story. It gives the characters that it changes, if it may be sealed. */
export const BOOKKEEPING = new Map(
  Object.entries({
    openSession(story, { input, outcome }) {
      story.opening = input;
      const given = input.characters ?? [];
      if (!listOf(isCharacter)(given) || !same(given, outcome.characters)) contradicts();
      for (const character of outcome.characters) {
        if (character.hidden || story.characters.has(character.id)) {
          fail("STATE", `The opening has ${quote(character.id)} hidden, or twice.`);
        }
        story.store(character);
      }
    },
    setCharacter(story, { input, outcome }) {
      if (!isCharacter(input) || !same(input, outcome.character)) contradicts();
      story.recordEdit(input.id, outcome.character);
      story.unknown.delete(input.id);
      return [story.store(outcome.character)];
    },
    correctCharacter(story, { input, outcome, rules }) {
      const { id } = story.character(input.character);
      if (!isCharacter(outcome.character) || outcome.character.id !== id) contradicts();
      const given = without(input, ["character", "reason"]);
      const fields = Object.keys(given).filter((field) => given[field] != null);
      story.recordEdit(id, outcome.character, fields);
      story.learn(id, statesOf(outcome.character));
      const before = story.character(id);
      const expected = { ...before, name: given.name ?? before.name };
      expected.hidden = given.hidden ?? before.hidden;
      const after = story.whole(outcome.character);
      const roles = Object.keys(statesOf(given)).filter((role) => given[role] != null);
      for (const role of roles) {
        if (!own(before, role) && rules < 4)
          fail("STATE", `${quote(id)} has no ${role} to correct.`);
        if (!isObject(own(outcome.character, role))) contradicts();
      }
      // Only the rules know which other fields of a state go with those that were given.
      if (!sameCharacter(after, { ...expected, ...pick(after, roles) })) contradicts();
      if (roles.length) story.corrections++;
      return [story.store(after)];
    },
    removeCharacter(story, { input, outcome }) {
      if (outcome.removed !== input.character) contradicts();
      story.recordEdit(input.character, null);
      story.characters.delete(story.character(input.character).id);
      story.unknown.delete(input.character);
      story.turn &&= turnWithout(story.turn, input.character);
    },
    invitePlayer(story, { input, outcome: { player } }) {
      if (!isInvitation(input)) contradicts();
      const characters = [...new Set(input.characters)];
      const operations = [...new Set(input.operations)];
      const since = story.players.get(input.name)?.since ?? story.length;
      if (!same({ ...input, characters, operations, since }, player)) contradicts();
      const hidden = input.characters.find((id) => story.character(id).hidden);
      if (hidden) fail("STATE", `${quote(hidden)} is hidden, so no player may have them.`);
      story.players.set(input.name, player);
    },
    revokePlayer(story, { input, outcome }) {
      if (outcome.revoked !== input.name) contradicts();
      if (!story.players.delete(input.name)) {
        fail("STATE", `The session has no player ${quote(input.name)}.`);
      }
      story.throws.forget(input.name);
    },
    rotateToken(story, { input: { role }, outcome }) {
      if (!["OWNER", "VIEWER"].includes(role)) fail("STATE", `No token is the ${quote(role)}'s.`);
      if (outcome.role !== role) contradicts();
      if (role !== "OWNER") return;
      story.players.clear();
      for (const actor of story.throws.keys.keys()) story.throws.forget(actor);
    },
    revealEntries(story, { input: { sequences, through }, outcome }) {
      const exists = (sequence) => isSequence(sequence) && sequence < story.length;
      const named = through == null ? listOf(exists)(sequences) : exists(through) && !sequences;
      if (!named) fail("STATE", "It must reveal entries that came before it, in one way.");
      const listed = [...new Set(sequences)].sort((a, b) => a - b);
      if (!same({ sequences: listed, through }, outcome)) contradicts();
      story.checkRevealed(listed, through ?? -1);
    },
    revertEntry(story, { rules, input: { sequence }, outcome: { reverted, characters: shown } }) {
      const undo = story.revert(sequence, shown);
      if (reverted !== sequence || !listOf(isCharacter)(shown)) contradicts();
      if (rules >= 4 && shown.length === 1) return [revertEdit(story, sequence, undo, shown[0])];
      if (undo[0]?.isEdit) fail("STATE", `Entry ${sequence} is no action.`);
      for (const { id, after } of undo) story.learn(id, after);
      for (const character of shown) story.learn(character.id, statesOf(character));
      const restored = undo.map(({ id, before, after }, index) => {
        const now = story.character(id);
        if (!Object.keys(after).every((role) => same(own(now, role), after[role]))) {
          fail("STATE", `${quote(id)} is no longer as entry ${sequence} left them.`);
        }
        return { ...now, ...(before ?? statesOf(shown[index] ?? {})) };
      });
      if (!story.tells(shown, restored)) contradicts();
      return restored.map((character) => story.store(character));
    },
    renewSeed(story, { input: { cause, actor, operation }, outcome }) {
      const fits = cause === "RULE" ? isText : (value) => cause === "STORE" && value == null;
      if (![actor, operation].every(fits)) {
        fail("STATE", "Its cause must be STORE, or RULE with an actor and an operation.");
      }
      if (!same({ cause }, outcome)) contradicts();
      story.renewals.set(story.length, cause);
      story.throws.reseeds.push(...story.throws.holders);
    },
    closeSession(story, { input, outcome }) {
      if (outcome.entries !== story.length + 1) contradicts();
      if (input.reveal) story.checkRevealed([], story.length);
      story.closed = true;
      story.throws.calls.clear();
    },
    registerKey(story, { input, session }) {
      if (!isKey(input.publicKey)) fail("STATE", "Its key is malformed.");
      story.throws.register(session.actor, input);
    },
    makeCall(story, claims) {
      if (!isCall(claims.input) || claims.outcome.operation !== claims.input.operation)
        contradicts();
      story.throws.open(story.length, callOf(claims));
      return [];
    },
    cancelCall(story, { input: { call }, outcome }) {
      if (outcome.cancelled !== call) contradicts();
      if (!story.throws.calls.delete(call)) fail("STATE", `Entry ${quote(call)} is no open call.`);
    },
    refuseCall(story, claims) {
      const { call, code, message } = claims.input;
      if (call == null || throwOf(claims)?.call !== call) {
        fail("THROW", "Only its own throw can show that the rules refuse a call.");
      }
      if (!same({ code, message }, claims.outcome)) contradicts();
      return [];
    },
    refuseAction(story, claims, player) {
      const { operation, input, code, message } = claims.input;
      if (!isObject(input) || !same({ code, message }, claims.outcome)) contradicts();
      const ids = [...places(input)].map((place) => place.input.character);
      const hidden = ids.map((id) => story.characters.get(id)).filter((each) => each?.hidden);
      const isAllowed = player?.targetsAnyone && player.operations.includes(operation);
      if (!isAllowed || !isSealed(claims) || !hidden.length) {
        fail("STATE", "refuseAction must be a player's, sealed, on a hidden character.");
      }
      return hidden.map((character) => story.store(character));
    },
    setTurns(story, { input: { order, character, round = 1 }, outcome }) {
      if (!listOf(isText)(order)) contradicts();
      for (const id of order) story.character(id);
      if (new Set(order).size < order.length || (character != null && !order.includes(character))) {
        fail("STATE", "Its order has a character twice, or lacks the one who is up.");
      }
      story.turn = order.length ? { order, character: character ?? order[0], round } : null;
      if (!same(story.turn, outcome.turn)) contradicts();
    },
    endTurn(story, { input, outcome }, player) {
      const up = story.turn?.character;
      const isTheirs = !player || player.characters.includes(up);
      if (!up || (input.character ?? up) !== up || !isTheirs) {
        fail("STATE", "No turn was running that its actor could end.");
      }
      story.turn = passed(story.turn);
      if (!same(story.turn, outcome.next)) contradicts();
    },
    setHouseRules(story, { input, outcome }) {
      const isLoaded = same(Object.keys(input), outcome.loaded);
      if (!isLoaded || !Object.values(input).every(isText)) contradicts();
    },
    addNote(story, { input, outcome }) {
      if (!isText(input.text) || outcome.text !== input.text) contradicts();
      return [];
    },
  }),
);

/**
 * Revert the correction, replacement or removal in entry `sequence`, and return the character.
 * `shown` is the character in the revert's outcome, which supplies the values that are unknown.
 */
function revertEdit(story, sequence, undo, shown) {
  const [{ id, before, after, isEdit, isWhole, knownRoles }] = undo.length === 1 ? undo : [{}];
  if (id !== shown.id || (before && !isEdit)) {
    fail("STATE", `Entry ${sequence} is no change to ${quote(shown.id)}.`);
  }
  if (!isEdit) {
    story.unknown.delete(id);
    return story.store(shown);
  }
  story.learn(id, statesOf(after ?? {}));
  story.learn(id, statesOf(shown));
  const current = story.characters.get(id);
  const isUnchanged = after
    ? current && sameCharacter(current, { ...current, ...after })
    : !current;
  if (!isUnchanged) fail("STATE", `${quote(id)} is no longer as entry ${sequence} left them.`);
  const restored = { ...current, ...before };
  for (const role of Object.keys(statesOf({ ...before, ...(isWhole && shown) }))) {
    if (knownRoles && !knownRoles.has(role)) restored[role] = own(shown, role) ?? null;
  }
  if (!sameCharacter({ ...statesOf(restored), ...shown }, restored)) contradicts();
  return story.store(restored);
}

function contradicts() {
  fail("REPLAY", "Its outcome is not what its input asks for.");
}
