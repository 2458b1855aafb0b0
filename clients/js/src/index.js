export { fingerprint, isSupported, verifyLog, verifyReceipt } from "../verify/index.js";
export { newSigningKey } from "../verify/throwing.js";
export { Client } from "./client.js";
export {
  Blocked,
  Forked,
  NoAnswer,
  ProofError,
  Refusal,
  Revoked,
  RollproofError,
} from "./errors.js";
export { webStore } from "./pending.js";
export { Session } from "./session.js";
