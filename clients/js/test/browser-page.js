// Uses the served client from a page. pytest calls these functions in Chromium.

import { Client, webStore } from "/static/client/index.js";

const D20 = { notation: "1d20" };

export async function resolveCast(url) {
  const client = new Client(url);
  return client.resolveCast({ caster: { die: "D8" }, cost: 3 }).catch((error) => error.message);
}

export async function playSession(url) {
  const client = new Client(url, { timeout: 2_000 });
  const owner = await client.openSession();
  const operations = [];
  const onEntry = (entry) => operations.push(entry.operation);
  const viewer = await client.joinSession(owner.id, owner.viewerToken, { onEntry });
  const subscription = viewer.follow();
  const { proved } = await owner.rollDice(D20);
  await owner.rollDice(D20, { secret: true });
  await owner.closeSession();
  return { status: await subscription, operations, hasProof: proved.length > 0 };
}

export async function rollOnce({ url, id, token }) {
  const client = new Client(url, { store: webStore(localStorage), attempts: 1 });
  const settled = [];
  const onSettled = ({ result }) => settled.push(result.receipt.sequence);
  const session = await client.joinSession(id, token, { onSettled });
  return settled.length ? settled : session.rollDice(D20).catch((error) => error.name);
}
