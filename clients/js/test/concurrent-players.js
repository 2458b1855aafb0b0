// Two players make the rolls that the log lacks. pytest may kill this process at any time.

import { fileStore } from "rollproof-client/node";

import { createClient, D20, parameters } from "./helpers.js";

async function playRolls([name, token]) {
  const store = fileStore(parameters.store);
  const client = createClient({
    store,
    signingKey: parameters.signingKey,
    timeout: 700,
    silence: 700,
    attempts: 50,
  });
  const [loggedLabels, sequences] = [new Set(), []];
  const onEntry = ({ sequence, claims }) => {
    sequences.push(sequence);
    loggedLabels.add(claims.input.label);
  };
  const session = await client.joinSession(parameters.id, token, { after: -1, onEntry });
  const subscription = session.follow();
  for (let index = 0; index < parameters.rollCount; index++) {
    const label = `${name} ${index}`;
    if (loggedLabels.has(label)) continue;
    const { committed } = await session.rollDice({ ...D20, label });
    if (!committed) throw new Error(`${label} has committed: false.`);
  }
  await subscription;
  return sequences;
}

console.log(JSON.stringify(await Promise.all(Object.entries(parameters.tokens).map(playRolls))));
