// `rollproof-client/types`: the client's types, and the API's.

import type { CallInput, SessionCall } from "./schema.js";
import type { DiceInput, Outcome, Payload, Receipt, Roll, SessionCharacter } from "./schema.js";

export type * from "./schema.js";

export type Json = Record<string, any>;

export interface Jwks {
  keys: object[];
}

/** Stores the signing key and the pending requests. A `Map` works. Any method may be async. */
export interface Store {
  values(): Iterable<Pending> | Promise<Iterable<Pending>>;
  set(key: string, record: Pending): unknown;
  delete(key: string): unknown;
}

export interface ClientOptions {
  /** Required only if the server has API keys. */
  apiKey?: string | null;
  /** The only public keys to trust. By default, the server's are fetched. */
  keys?: Jwks;
  /**
   * Stores the signing key and the pending requests. By default they are in memory, but a
   * browser keeps the key in `localStorage`.
   */
  store?: Store;
  /** The idle timeout of one attempt, in milliseconds. The default is 10,000. */
  timeout?: number;
  /**
   * For how many milliseconds after its first attempt a request is retried, with exponential
   * backoff or after `Retry-After`. The default is 30,000, or no limit if `attempts` is given.
   */
  retryTimeout?: number;
  /**
   * The maximum number of attempts for a request. Without a `retryTimeout`, a `Retry-After` of
   * more than two minutes also ends the retries.
   */
  attempts?: number;
  /** The idle timeout in milliseconds after which a subscription reconnects. The default is 35,000. */
  silence?: number;
  /** The key to sign with, for processes that share a token. `newSigningKey()` generates one. */
  signingKey?: string;
  /** If false, no receipt is verified and no roll is signed. */
  prove?: boolean;
  fetch?: typeof fetch;
}

export interface CallOptions {
  /** A session's token. */
  token?: string;
  signal?: AbortSignal;
}

export interface RequestIdOptions {
  /**
   * An idempotency key, for a retry that may run in another process. Use one id for one action,
   * with the same arguments each time. If omitted, the client generates a random one.
   */
  requestId?: string | number | null;
}

export interface ActionOptions extends RequestIdOptions {
  /** A seed or faces. Omit it for real play. */
  dice?: DiceInput | null;
}

export interface EntryOptions extends RequestIdOptions {
  /** Fail with STALE_SEQUENCE unless this is the sequence of the last entry. */
  expectedSequence?: number;
}

export interface SecretOptions extends EntryOptions {
  secret?: boolean;
}

export interface SessionActionOptions extends ActionOptions, SecretOptions {}

export interface CallingOptions extends SecretOptions {
  /** For the owner: open a call (a roll request) instead of running the action. */
  call: CallInput;
}

/** An open call. It has `operation` and `input` once its unsealed entry has been read. */
export interface Call extends SessionCall {
  operation?: string;
  input?: Json;
}

export interface Throw {
  key: string;
  signature: string;
  call?: number;
  callId?: string;
}

/** A sign of server misbehaviour, to show to the player. */
export interface Alert {
  code: "OTHER_KEY" | "NOT_YOURS" | "CALL_DROPPED" | "THROW_REFUSED";
  message: string;
  sequence: number;
  /** For OTHER_KEY, that public key. */
  key?: string;
}

/** A receipt's payload. Without its disclosure, a sealed one has no operation, input or outcome. */
export interface Claims {
  v: number;
  iat: number;
  requestId?: string;
  operation?: string;
  input?: Json;
  dice?: { source: string; serverSeed?: string; seed?: string } & Partial<Throw>;
  commitments?: Record<string, string>;
  rolls?: Roll[];
  outcome?: Json;
  session?: {
    id: string;
    sequence: number;
    previous?: string;
    nextCommitment?: string;
    actor: string;
  };
  notice?: string;
  characters?: SessionCharacter[];
}

export interface Proof {
  /** What the client has verified, as sentences. */
  proved: string[];
  /** What it could not verify. */
  notProved: string[];
  claims: Claims;
}

export type AnyPayload = Payload & { outcome: Json | null };

/** A response that has passed verification. */
export type Result<P extends { outcome: unknown } = AnyPayload> = Proof &
  Omit<P, "errors" | "outcome" | "summary" | "receipt"> & {
    outcome: NonNullable<P["outcome"]>;
    summary: string;
    receipt: Receipt;
    /** Whether the server could not choose the dice. If false for a roll, `notProved` says why. */
    committed: boolean;
    /** The number of rejected attempts, each of which showed the server different dice. */
    turnedAway: number;
    /** Without a session, the commitment that was fetched before the request was sent. */
    commitment?: string | null;
  };

/** The result of an action in a session, which may be sealed from its actor. */
export type Sealable<P extends { outcome: unknown } = AnyPayload> =
  (Result<P> & { sealed: false }) | (Omit<Result<P>, "outcome"> & { sealed: true; outcome: null });

/** The result of an action with the `call` option. */
export type Called = Omit<Result, "outcome"> & { call: SessionCall; outcome: null };

/** A log entry. Every field except `summary` is read from its receipt. */
export interface Entry extends Proof {
  sequence: number;
  /** The mutation's name, or "sealed". */
  operation: string;
  actor: string;
  requestId: string | null;
  at: string;
  summary: string;
  rolls: Roll[];
  outcome: Outcome | null;
  /** The ids of the characters that it changed. */
  changed: string[];
  sealed: boolean;
  notice: string | null;
  /** The call that it opens. */
  call: SessionCall | null;
  /** The sequence of the call that it throws. */
  answers: number | null;
  receipt: Receipt & { sequence: number };
}

/** A pending request as a JSON record in the store. The field names are a stored format. */
export interface Pending {
  /** The record's key in the store. Keep it secret: it may be the request id. */
  key: string;
  url: string;
  /** Its creation time, in milliseconds since the Unix epoch. */
  at: number;
  operation: string;
  /** The request's body. */
  args: Json;
  /** Whether the caller chose `args.requestId`, so that another process may have used it. */
  hasCallerId?: boolean;
  /** The signing key. Only the record "signing-key" has it, and that record is not a request. */
  secret?: string;
  /**
   * For a signed action: the commitment, the public key, and the number of other request ids that
   * the server had rejected under that commitment.
   */
  signed?: { commitment: string; key: string; rejectedCount?: number };
  /** For a stateless action, the commitment that was fetched before its id was first sent. */
  commitment?: string | null;
  /** The number of rejected attempts under earlier seeds, whose dice the server saw. */
  turnedAway?: number;
  /** Whether it named a hidden character when it was sent. */
  hides?: boolean;
  /** For a rotation of the owner token, the old token. */
  replaces?: string;
  /** In a session, the actor. It is set before the first attempt. */
  place?: { actor: string };
  /** In a session, whether the session has no `seed`, so that its dice are random. */
  isUnseeded?: boolean;
}

/** The result or error of a pending request that was resent. */
export interface Settled {
  action: Pending;
  /** The value that the original method call would have returned. */
  result?: any;
  error?: Error;
}

/** A session's status. The last four are final. */
export type Status = "idle" | "live" | "reconnecting" | "closed" | "revoked" | "deleted" | "forked";
