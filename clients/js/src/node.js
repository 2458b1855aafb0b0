// `rollproof-client/node`: a store in the file system.

import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

/** @import { Store } from "../results.js" */

/**
 * Return a store with one JSON file per record in `directory`, which must hold no other files.
 *
 * @param {string} directory
 * @returns {Store}
 */
export function fileStore(directory) {
  const ensureDirectory = () => mkdir(directory, { recursive: true, mode: 0o700 });
  const getPath = (/** @type {string} */ key) => join(directory, `${key}.json`);
  return {
    async values() {
      await ensureDirectory();
      const names = (await readdir(directory)).filter((name) => name.endsWith(".json"));
      const texts = await Promise.all(
        names.map((name) => readFile(join(directory, name), "utf8").catch(ignoreMissingFile)),
      );
      return texts.flatMap((text) => (text ? [JSON.parse(text)] : []));
    },
    async set(key, record) {
      await ensureDirectory();
      // The rename is atomic, so a crash leaves no partial record.
      const temporaryPath = `${getPath(key)}.${crypto.randomUUID()}`;
      await writeFile(temporaryPath, JSON.stringify(record), { mode: 0o600, flush: true });
      await rename(temporaryPath, getPath(key));
    },
    delete: (key) => rm(getPath(key), { force: true }),
  };
}

/**
 * Rethrow `error` unless it is ENOENT: a request may complete between the listing and the read.
 *
 * @param {Error & {code?: string}} error
 */
function ignoreMissingFile(error) {
  if (error.code !== "ENOENT") throw error;
}
