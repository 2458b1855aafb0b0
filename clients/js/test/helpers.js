// Shared test helpers. pytest starts the servers, and passes their URLs in TEST_PARAMETERS.

import { Client } from "rollproof-client";

export const parameters = JSON.parse(process.env.TEST_PARAMETERS);

export const PARTY = [
  { id: "mira", name: "Mira", caster: { die: "D12" }, adventurer: {} },
  { id: "belorgt", combatant: { characterClass: "FIGHTER", level: 20, conPoints: 2 } },
];
export const OGRE = {
  id: "ogre",
  hidden: true,
  combatant: { characterClass: "MONSTER", level: 9 },
};
export const D20 = { notation: "1d20" };

export const createClient = (options) => new Client(parameters.url, options);
export const openSession = (options) => createClient().openSession({ characters: PARTY }, options);

export async function invitePlayer(owner, overrides) {
  const operations = ["rollDice", "resolveHit", "resolveCast"];
  const invitation = { name: "Player", characters: ["mira"], operations, ...overrides };
  return (await owner.invitePlayer(invitation)).token;
}

/** Return a `fetch` that passes each response body from `route` to `modify`, which may throw. */
export function modifyResponses(route, modify) {
  return async (url, request) => {
    const response = await fetch(url, request);
    if (!url.endsWith(route) || !response.ok) return response;
    const body = await response.json();
    return Response.json(modify(body) ?? body);
  };
}

/** Return a `fetch` that discards the first `count` responses from `route`. */
export const dropResponses = (route, count = Infinity) =>
  modifyResponses(route, () => {
    if (count-- > 0) throw new TypeError("fetch failed");
  });

export async function waitUntil(predicate) {
  while (!predicate()) await new Promise((resolve) => setTimeout(resolve, 10));
}

// Fail a script that hangs.
setTimeout(() => {
  throw new Error("The test script timed out after 400 s.");
}, 400_000).unref();
