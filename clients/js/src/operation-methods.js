// Generates a method for each API operation, and validates the methods' options.

import { OPERATIONS } from "./schema.js";

/**
 * Return a base class with a method for each operation whose kind is a key of `handlers`.
 *
 * @param {Record<string, (instance: any, operation: string, ...args: any[]) => unknown>} handlers
 * @returns {new () => any}
 */
export function createOperationsClass(handlers) {
  class Operations {}
  for (const [name, { kind }] of Object.entries(OPERATIONS)) {
    if (!handlers[kind]) continue;
    Object.defineProperty(Operations.prototype, name, {
      writable: true,
      value(/** @type {any[]} */ ...args) {
        return handlers[kind](this, name, ...args);
      },
    });
  }
  return Operations;
}

/**
 * Reject unknown options, so that a misspelled `secret` or `dice` is not silently ignored.
 *
 * @param {object} options
 * @param {string[]} allowedNames
 * @throws {TypeError} If a key of `options` is not in `allowedNames`.
 */
export function checkOptionNames(options, ...allowedNames) {
  const unknownName = Object.keys(options).find((name) => !allowedNames.includes(name));
  if (!unknownName) return;
  throw new TypeError(`Unknown option ${unknownName}: expected one of ${allowedNames.join(", ")}.`);
}
