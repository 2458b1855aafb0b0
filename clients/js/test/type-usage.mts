// Compiled against the packed package. Each marked line must be an error.

import { Client, Refusal, webStore } from "rollproof-client";
import type { Entry, PowerDie } from "rollproof-client/types";
import { verifyReceipt } from "rollproof-client/verify";

const client = new Client("http://localhost:8000", { store: webStore(localStorage) });
const cast = await client.resolveCast({ caster: { die: "D8" }, cost: 3 });
export const die: PowerDie = cast.outcome.caster.die;
export const valid: boolean = (await verifyReceipt(cast.receipt.token, { keys: [] })).valid;
export const getField = (error: unknown): string[] => (error instanceof Refusal ? error.field : []);

// @ts-expect-error D7 is not a PowerDie.
await client.resolveCast({ caster: { die: "D7" }, cost: 3 });
// @ts-expect-error `cost` is required.
await client.resolveCast({ caster: { die: "D8" } });
// @ts-expect-error `secret` requires a session.
await client.rollDice({ notation: "d6" }, { secret: true });

const session = await client.openSession({}, { onEntry: (entry: Entry) => entry.summary });
const hit = await session.resolveHit({ character: "ogre" });
// @ts-expect-error `outcome` is null if the entry is sealed.
hit.outcome.out;
export const out: boolean = !hit.sealed && hit.outcome.out;
await session.closeSession();
