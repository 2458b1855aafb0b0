// Writes verify/vendor from the pinned @noble packages. With --check it only compares.

import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { buildSync } from "esbuild";

const resolvePath = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const readPackageFile = (name, file) =>
  readFileSync(resolvePath(`../../node_modules/${name}/${file}`), "utf8");

const PACKAGES = ["@noble/curves", "@noble/hashes"];
const formatNameAndVersion = (name) =>
  `${name} ${JSON.parse(readPackageFile(name, "package.json")).version}`;
const contents = `
  export { ed25519 } from "@noble/curves/ed25519.js";
  export { hmac } from "@noble/hashes/hmac.js";
  export { sha256, sha512 } from "@noble/hashes/sha2.js";`;

const { outputFiles } = buildSync({
  stdin: { contents, resolveDir: resolvePath(".") },
  banner: {
    js: `/*! ${PACKAGES.map(formatNameAndVersion).join(" and ")}, by Paul Miller. MIT: see LICENSE. */`,
  },
  legalComments: "none",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  write: false,
});

for (const [file, text] of Object.entries({
  "verify/vendor/noble.js": outputFiles[0].text,
  "verify/vendor/LICENSE": PACKAGES.map(
    (name) => `${formatNameAndVersion(name)}\n\n${readPackageFile(name, "LICENSE")}\n`,
  ).join("\n"),
})) {
  if (!process.argv.includes("--check")) writeFileSync(resolvePath(file), text);
  else if (readFileSync(resolvePath(file), "utf8") !== text) {
    console.error(
      `${file} is out of date with the installed @noble packages. Run: npm run generate`,
    );
    process.exitCode = 1;
  }
}
