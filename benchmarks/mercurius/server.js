// resolveHit on Mercurius with its JIT, doing what Rollproof does: checks, dice, summary, receipt.
// The benchmark verifies its receipts, so it cannot skip any of the work.
import { createHash, createHmac, createPrivateKey, randomBytes, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import Fastify from "fastify";
import mercurius from "mercurius";

const [port, keyId, tracksJson] = process.argv.slice(2);
const key = createPrivateKey(process.env.ROLLPROOF_SIGNING_KEY);
const tracks = JSON.parse(tracksJson);
const diceSecret = randomBytes(32);

const base64url = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const sha256 = (data) => createHash("sha256").update(data).digest();
const hmac = (secret, data) => createHmac("sha256", secret).update(data).digest();
const header = base64url({ alg: "EdDSA", kid: keyId, typ: "rollproof+jws" });

function diceFrom(diceKey) {
  let block = Buffer.alloc(0), at = 0, blocks = 0;
  return (sides) => {
    for (;;) {
      if (at === block.length) {
        const index = Buffer.alloc(4);
        index.writeUInt32BE(blocks++);
        [block, at] = [sha256(Buffer.concat([diceKey, index])), 0];
      }
      const word = block.readUInt16BE(at);
      at += 2;
      if (word < 65536 - (65536 % sides)) return (word % sides) + 1;
    }
  };
}

function check(condition, field) {
  if (!condition) throw new Error(`${field} is out of range`);
}

function resolveHit(_, { input, requestId }) {
  const before = { maxConPoints: input.combatant.conPoints, ...input.combatant };
  const hits = input.hits ?? 1;
  check(before.level >= 1 && before.level <= 20, "level");
  check(hits >= 1 && hits <= 100, "hits");
  check(before.conPoints >= 0 && before.conPoints <= before.maxConPoints, "conPoints");
  check(requestId.length >= 16 && requestId.length <= 256, "requestId");
  const track = tracks[before.characterClass][Math.min(before.level + before.levelBump, 20) - 1];
  check(before.wounds >= 0 && before.wounds < track.length, "wounds");

  const serverSeed = hmac(diceSecret, sha256(requestId));
  const roll = diceFrom(hmac(serverSeed, `rollproof/1/dice:${requestId}`));
  let { wounds, targetShift, conPoints } = before;
  const rolls = [], saves = [];
  while (saves.length < hits && wounds < track.length) {
    const { die } = track[wounds];
    const sides = Number(die.slice(1)), target = track[wounds].target + targetShift;
    const face = roll(sides);
    const nudged = input.spendConPoints && conPoints > 0 && face === target - 1;
    const averted = face >= target || nudged;
    if (nudged) conPoints--;
    if (!averted) [wounds, targetShift] = [wounds + 1, 0];
    else if (input.wear && target < sides) targetShift++;
    rolls.push({ sides, face, purpose: "SAVE" });
    saves.push({ die, target, face, averted, nudged });
  }

  const step = track[wounds];
  const outcome = {
    combatant: { ...before, customTrack: null, wounds, targetShift, conPoints },
    saves,
    woundsTaken: wounds - before.wounds,
    stepsLeft: track.length - wounds,
    out: !step,
    nextSave: step ? { die: step.die, target: step.target + targetShift } : null,
  };
  const message = `${header}.${base64url({
    v: 1,
    rules: 1,
    iat: Math.floor(Date.now() / 1000),
    operation: "resolveHit",
    input: { ...input, combatant: before, hits },
    requestId,
    dice: { source: "SERVER", serverSeed: serverSeed.toString("hex") },
    rolls,
    outcome,
  })}`;
  const token = `${message}.${sign(null, Buffer.from(message), key).toString("base64url")}`;
  const faces = rolls.map(({ face }) => face).join(", ");
  const standing = step ? `a ${step.die.toLowerCase()} needing ${outcome.nextSave.target}` : "out";
  return {
    outcome,
    rolls,
    summary: `The combatant saves against ${saves.length} hits, rolling ${faces}: ${outcome.woundsTaken} wounds, now ${standing}.`,
    receipt: { id: sha256(token).toString("hex"), token, sequence: null },
    characters: [],
    sealed: false,
    notice: null,
    errors: [],
  };
}

const app = Fastify();
app.register(mercurius, {
  schema: readFileSync(new URL("../../schema.graphql", import.meta.url), "utf8"),
  resolvers: { Mutation: { resolveHit } },
  jit: 1,
});
app.get("/healthz", async () => ({}));
await app.listen({ host: "127.0.0.1", port: Number(port) });
