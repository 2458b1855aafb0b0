/** Runs asynchronous tasks one at a time, in the order of submission. */
export class Queue {
  /** @type {Promise<unknown>} */
  #tail = Promise.resolve();

  /**
   * Run `task` after all earlier tasks have settled, and return its result.
   *
   * @template T
   * @param {() => Promise<T>} task
   */
  run(task) {
    const result = this.#tail.then(task);
    this.#tail = result.catch(() => {});
    return result;
  }
}
