// Stateless actions and queries.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Client, NoAnswer, Refusal } from "rollproof-client";

import { OPERATIONS } from "../src/schema.js";
import {
  createClient,
  D20,
  parameters,
  dropResponses,
  modifyResponses,
  openSession,
} from "./helpers.js";

const FIGHTER = { characterClass: "FIGHTER", level: 7 };

test("every operation has a method", async () => {
  const [stateless, session] = [createClient(), await openSession()];
  const missingMethods = parameters.endpoints.filter(
    (name) => !(name in stateless || name in session),
  );
  assert.deepEqual(missingMethods, ["sessionEntries"]); // Wrapped by `entries` and `follow`.
});

test("every action is fully verified", async () => {
  const actions = Object.keys(OPERATIONS).filter((name) => OPERATIONS[name].kind === "action");
  assert.deepEqual(Object.keys(parameters.examples).sort(), actions.sort());
  for (const [name, input] of Object.entries(parameters.examples)) {
    const { proved, notProved } = await createClient()[name](input);
    assert.match(proved.join(), /The host could not pick the dice.*the input that you sent/);
    assert.doesNotMatch(notProved.join(), /defaults/);
  }
});

test("lenient input matches its receipt", async () => {
  const client = createClient();
  await client.resolveCast({
    caster: { die: 8, __typename: "Caster" },
    cost: "3",
    last_gasp: "true",
  });
  await client.resolveCast({ caster: { die: "1d8", maxDie: null }, cost: 1, character: 7 });
  await client.recoverPower({ caster: { die: "spent" }, minutes: 60, label: null });
  await client.resolveHit({
    combatant: { characterClass: " magic-user ", level: 3, conPoints: 1 },
  });
  await client.resolveAreaHit({ targets: [{ combatant: FIGHTER, damage: "2-12" }] });
  await client.wakeUp({ adventurer: { energy: 0, incapacitated: false } });
  await client.rollDice({ notation: " 2D6 + 1 ", variables: [] }, { dice: { seed: 12 } });
  await client.rollTrait({ die: "D8", wildDie: "D6", bennies: 0 });
});

test("modified input is detected", async () => {
  const castInput = { caster: { die: "D8" }, cost: 1, skill: { die: "D8", bennies: 2 } };
  const edits = {
    "input.lastGasp": (input) => (input.lastGasp = true),
    "input.caster.maxDie": (input) => (input.caster.maxDie = "D12"),
    "input.skill.bennies": (input) => delete input.skill.bennies,
    "input.skill": (input) => delete input.skill,
  };
  for (const [path, edit] of Object.entries(edits)) {
    const modifyingFetch = (url, request) => {
      if (!url.endsWith("resolve-cast")) return fetch(url, request);
      const args = JSON.parse(request.body);
      edit(args.input);
      return fetch(url, { ...request, body: JSON.stringify(args) });
    };
    const message = `The receipt differs from the request at ${path}.`;
    await assert.rejects(createClient({ fetch: modifyingFetch }).resolveCast(castInput), {
      check: "INPUT",
      message,
    });
  }
});

test("modified responses are detected", async () => {
  const edits = [
    (response) => void (response.outcome.terms[0].dice[0].rerolled = true),
    (response) => void (response.outcome.label = "Critical"),
    (response) => void delete response.outcome.total,
    (response) => void response.rolls.push(response.rolls[0]),
    (response) => void (response.sealed = true),
    (response) => void (response.notice = "Psst"),
    (response) => void (response.receipt.id = "0".repeat(64)),
    (response) => void (response.receipt.sequence = 1),
  ];
  for (const edit of edits) {
    const client = createClient({ fetch: modifyResponses("roll-dice", edit) });
    await assert.rejects(client.rollDice(D20), { check: "ANSWER" }, String(edit));
  }
});

test("an unknown field is listed as not proved", async () => {
  const fetch = modifyResponses("roll-dice", (response) => void (response.outcome.luck = 1));
  const { notProved } = await createClient({ fetch }).rollDice(D20);
  assert.match(notProved.at(-1), /response\.outcome\.luck/);
});

test("supplied faces are reported", async () => {
  const { outcome, notProved } = await createClient().rollDice(D20, { dice: { faces: [20] } });
  assert.equal(outcome.total, 20);
  assert.match(notProved.join(), /left to chance/);
});

test("only pinned keys are trusted", async () => {
  await createClient({ keys: parameters.keys }).rollDice(D20);
  await assert.rejects(createClient({ keys: parameters.otherKeys }).rollDice(D20), {
    check: "SIGNATURE",
  });
});

test("a rejection has code, field and needs", async () => {
  const client = createClient();
  const rejection = await client
    .resolveCast({ caster: { die: "D6" }, cost: 11 })
    .catch((error) => error);
  assert(rejection instanceof Refusal);
  assert.deepEqual([rejection.code, rejection.field], ["COST_TOO_HIGH", ["input", "cost"]]);
  const needs = { sides: 20, purpose: "DICE", character: null };
  await assert.rejects(client.rollDice(D20, { dice: { faces: [] } }), { needs });
  assert.deepEqual(await client.pending(), []);
});

test("invalid arguments are rejected", async () => {
  await assert.rejects(createClient().resolveHit({ combatant: FIGHTER, hits: NaN }), /hits is NaN/);
  await assert.rejects(createClient().rollDice(D20, { secret: true }), /Unknown option secret/);
  assert.throws(() => new Client("localhost:8000"), /with http/);
  await assert.rejects(new Client(`${parameters.url}/graphql`).rollDice(D20), /404|No such route/);
});

test("queries accept the schema's arguments", async () => {
  assert.equal((await createClient().newCaster({ powerPoints: 15 })).die, "D8");
  assert.equal((await createClient().rollOdds(D20)).totals.length, 20);
});

test("a pending action survives a restart", async () => {
  const [store, totals] = [new Map(), []];
  const lossyFetch = modifyResponses("roll-dice", ({ outcome }) => {
    totals.push(outcome.total);
    throw new TypeError("fetch failed");
  });
  const first = createClient({ store, fetch: lossyFetch, attempts: 2 });
  const noAnswer = await first.rollDice({ notation: "10d1000" }).catch((error) => error);
  assert(noAnswer instanceof NoAnswer);
  assert.deepEqual([...store.keys()], [noAnswer.action.key]);

  const [{ result }] = await createClient({ store }).settle();
  assert.deepEqual(totals, [result.outcome.total, result.outcome.total]);
  assert.match(result.proved.join(), /could not pick/);
  assert.equal(store.size, 0);
});

test("a pending openSession survives a restart", async () => {
  const store = new Map();
  const first = createClient({ store, fetch: dropResponses("open-session"), attempts: 1 });
  await assert.rejects(first.openSession({ name: "The Barrow" }), NoAnswer);
  const [{ result: session }] = await createClient({ store }).settle();
  assert.deepEqual([session.name, session.me.role], ["The Barrow", "OWNER"]);
});
