// `rollproof-client/parts`: helpers for building a user interface, as the web app does.

export { callOf, throwOf } from "../verify/claims.js";
export { callMadeBy, changesOf, claimsOf, isAction, seats } from "./claims.js";
export { filled, isObject } from "./comparison.js";
export { randomId } from "./ids.js";
export { Queue } from "./queue.js";
export { OPERATIONS, SHAPES } from "./schema.js";
export { refusalOf, Transport } from "./transport.js";
