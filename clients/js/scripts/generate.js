// Writes schema.d.ts and src/schema.js from schema.graphql. With --check it only compares them.

import { readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";

import * as gql from "graphql";
import { format } from "prettier";

const { values: options } = parseArgs({
  options: { check: { type: "boolean" }, schema: { type: "string" } },
});
const resolvePath = (path) => new URL(`../${path}`, import.meta.url);
const schema = gql.buildSchema(
  readFileSync(options.schema ?? resolvePath("../../schema.graphql"), "utf8"),
);

const HEADER = "// Made from schema.graphql by `npm run generate`. Do not edit.\n\n";
const SCALARS = { ID: "string", String: "string", Int: "number", Float: "number" };
const ZERO_VALUES = { Int: 0, Float: 0, Boolean: false };

const roots = [schema.getQueryType(), schema.getMutationType(), schema.getSubscriptionType()];
const types = Object.values(schema.getTypeMap()).filter(
  (type) => !gql.isIntrospectionType(type) && !gql.isScalarType(type) && !roots.includes(type),
);
const getFields = (type) => Object.values(type.getFields());
const getTypeName = (type) => gql.getNamedType(type).name;

const operations = roots.slice(0, 2).flatMap((root) =>
  getFields(root).map((field) => {
    const args = Object.fromEntries(field.args.map((arg) => [arg.name, arg]));
    const outcome = gql.getNamedType(field.type).getFields?.().outcome;
    return { ...field, kind: getOperationKind(root, args), input: args.input, outcome };
  }),
);

function getOperationKind(root, { input, session, dice, requestId }) {
  if (root === schema.getQueryType()) return input && session ? "odds" : "query";
  return dice ? "action" : requestId ? "bookkeeping" : "other";
}

// schema.d.ts: the type declarations

const formatComment = (text) =>
  text ? `/** ${text.replaceAll("*/", "*\\/").replace(/\s+/g, " ")} */\n` : "";

function formatType(type, nullable = true) {
  if (gql.isNonNullType(type)) return formatType(type.ofType, false);
  const nonNullType = gql.isListType(type)
    ? `Array<${formatType(type.ofType)}>`
    : (SCALARS[type.name] ?? type.name.replace(/^Boolean$/, "boolean"));
  return nullable ? `${nonNullType} | null` : nonNullType;
}

function formatMembers(fields, areInputs) {
  const formatMember = (field) => {
    const optional = areInputs && !gql.isRequiredInputField(field) ? "?" : "";
    return `${formatComment(field.description)}${field.name}${optional}: ${formatType(field.type)};`;
  };
  return `{\n${fields.map(formatMember).join("\n")}\n}`;
}

function formatDeclaration(type) {
  const prefix = `${formatComment(type.description)}export`;
  if (gql.isUnionType(type)) return `${prefix} type ${type} = ${type.getTypes().join(" | ")};`;
  if (!gql.isEnumType(type)) {
    return `${prefix} interface ${type} ${formatMembers(getFields(type), gql.isInputObjectType(type))}`;
  }
  const values = type.getValues().map(({ name }) => `"${name}"`);
  if (/may add/.test(type.description)) values.push("(string & {})");
  return `${prefix} type ${type} = ${values.join(" | ")};`;
}

function formatMethods(signatures) {
  const formatMethod = (operation) => {
    const overloads = [signatures[operation.kind]?.(operation) ?? []].flat();
    return overloads.map(
      (overload) => `${formatComment(operation.description)}${operation.name}${overload};`,
    );
  };
  return `{\n${operations.flatMap(formatMethod).join("\n")}\n}`;
}

function formatSignature({ input }, optionsType, resultType) {
  const optional = gql.isNonNullType(input.type) ? "" : "?";
  return `(input${optional}: ${getTypeName(input.type)}, options?: ${optionsType}): Promise<${resultType}>`;
}

const formatOddsSignature = (operation) =>
  formatSignature(operation, "CallOptions", getTypeName(operation.type));
const createSignatureFormatter = (optionsType, wrapperType) => (operation) =>
  formatSignature(operation, optionsType, `${wrapperType}<${getTypeName(operation.type)}>`);
const formatCallSignature = ({ input }) =>
  `(input: ${getTypeName(input.type)}, options: CallingOptions): Promise<Called>`;
const hasSecret = ({ args }) => args.some(({ name }) => name === "secret");
const formatQuerySignature = ({ args, type }) =>
  `(args${args.some(gql.isRequiredArgument) ? "" : "?"}: ${formatMembers(args, true)},` +
  ` options?: CallOptions): Promise<${formatType(type)}>`;

const declarations = `${HEADER}
import type { ActionOptions, Called, CallingOptions, CallOptions, EntryOptions, Result, Sealable, SecretOptions, SessionActionOptions } from "./results.js";

${types.map(formatDeclaration).join("\n\n")}

/** The methods of a client that come from the schema. */
export interface ClientCalls ${formatMethods({ action: createSignatureFormatter("ActionOptions", "Result"), odds: formatOddsSignature, query: formatQuerySignature })}

/** The methods of a session that come from the schema. */
export interface SessionCalls ${formatMethods({
  action: (operation) => [
    formatCallSignature(operation),
    createSignatureFormatter("SessionActionOptions", "Sealable")(operation),
  ],
  bookkeeping: (operation) =>
    createSignatureFormatter(
      hasSecret(operation) ? "SecretOptions" : "EntryOptions",
      "Result",
    )(operation),
  odds: formatOddsSignature,
})}
`;

// src/schema.js: the run-time metadata

const shapes = {};

/**
 * Return `[default]` for a field of `owner`, or `[]` if it has none. A receipt may omit a field that
 * has its default, which for an output field is its type's zero value.
 */
function getDefault(owner, { name, type, default: declared }) {
  if (declared) return [gql.coerceInputLiteral(declared.literal, type)];
  // The schema declares no default, since an absent `hidden` means false only in a receipt.
  if (owner.name === "SessionCharacterInput" && name === "hidden") return [false];
  if (!gql.isNonNullType(type)) return [null];
  if (gql.isInputObjectType(owner)) return [];
  if (gql.isListType(type.ofType)) return [[]];
  return getTypeName(type) in ZERO_VALUES ? [ZERO_VALUES[getTypeName(type)]] : [];
}

/** Add the fields of `wrappedType` to `shapes`, and return its type name or "enum". */
function registerType(wrappedType) {
  const type = gql.getNamedType(wrappedType);
  if (gql.isEnumType(type)) return "enum";
  if (type.getFields && !shapes[type.name]) {
    shapes[type.name] = {};
    for (const field of getFields(type)) {
      shapes[type.name][field.name] = [registerType(field.type), ...getDefault(type, field)];
    }
  }
  return type.name;
}

const operationEntries = operations.map(({ name, kind, input, outcome }) => {
  const hasReceipt = input && !["odds", "query"].includes(kind);
  const outcomeType = outcome?.type ?? schema.getType("OpeningOutcome");
  return [
    name,
    {
      kind,
      ...(hasReceipt && { input: registerType(input.type), outcome: registerType(outcomeType) }),
    },
  ];
});
// The server creates these entries itself, so they have no mutation.
const SERVER_ENTRY_OUTCOMES = {
  renewSeed: "Renewal",
  makeCall: "Call",
  refuseCall: "RefusedCall",
  refuseAction: "RefusedAction",
};
for (const [name, type] of Object.entries(SERVER_ENTRY_OUTCOMES)) {
  operationEntries.push([
    name,
    { kind: "entry", outcome: registerType(schema.getType(`${type}Outcome`)) },
  ]);
}
const possibleTypes = types
  .filter(gql.isAbstractType)
  .map((type) => [type.name, schema.getPossibleTypes(type).map(String)]);

const metadata = `${HEADER}
/** @type {Record<string, {kind: string, input?: string, outcome?: string}>} */
export const OPERATIONS = ${JSON.stringify(Object.fromEntries(operationEntries))};

/**
 * Each field's type, and its default if it has one.
 * @type {Record<string, Record<string, [string, unknown?]>>}
 */
export const SHAPES = ${JSON.stringify(shapes)};

export const POSSIBLE_TYPES = ${JSON.stringify(Object.fromEntries(possibleTypes))};
`;

for (const [path, source] of Object.entries({
  "schema.d.ts": declarations,
  "src/schema.js": metadata,
})) {
  const text = await format(source, { filepath: path, printWidth: 100 });
  if (!options.check) writeFileSync(resolvePath(path), text);
  else if (readFileSync(resolvePath(path), "utf8") !== text) {
    console.error(`${path} is out of date with schema.graphql. Run: npm run generate`);
    process.exitCode = 1;
  }
}
