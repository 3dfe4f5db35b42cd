/** Reads a JSON Schema, as far as a form needs to. */

import type { Value } from "../document";
import { page } from "../page";

export interface Schema {
  type?: string | string[];
  description?: string;
  default?: Value;
  const?: Value;
  enum?: Value[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  $ref?: string;
  $defs?: Record<string, Schema>;
}

export type Kind = "choice" | "choices" | "group" | "map" | "number" | "text" | "data";

/** Without references, and without the null that every optional key allows. */
export function resolved(schema: Schema, root: Schema): Schema {
  const { $ref, anyOf, ...own } = schema;
  if ($ref) return { ...root.$defs?.[$ref.slice($ref.lastIndexOf("/") + 1)], ...own };
  const options = anyOf?.filter((each) => each.type !== "null").map((each) => resolved(each, root));
  return options?.length === 1 ? { ...options[0], ...own } : { ...own, anyOf: options };
}

/** The keys of a part of the workflow file, such as `NodeShape`. */
export const keysOf = (shape: string): Record<string, Schema> => page.schema.$defs?.[shape]?.properties ?? {};

export const isMapping = (value: Value | undefined): value is Record<string, Value> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const choicesOf = (schema: Schema): Value[] | undefined =>
  schema.type === "boolean" ? [true, false] : schema.enum;

/** The control for a value. One that its schema does not foresee, such as an expression, is shown as it is. */
export function kindOf(schema: Schema, value: Value | undefined): Kind {
  const absent = value === undefined || value === null;
  const scalar = absent || typeof value !== "object";
  const choices = choicesOf(schema);
  if (choices && (absent || choices.includes(value))) return "choice";
  const ticks = schema.items?.enum;
  if (ticks && (absent || (Array.isArray(value) && value.every((each) => ticks.includes(each)))))
    return "choices";
  if (schema.properties && (absent || isMapping(value))) return "group";
  if (schema.type === "object" && (absent || isMapping(value))) return "map";
  if (scalar && (schema.type === "integer" || schema.type === "number")) return "number";
  return scalar && (choices || schema.type === "string") ? "text" : "data";
}

/** `timeoutSeconds` reads "Timeout seconds". */
export function labelOf(key: string): string {
  const words = key.replace(/(?<=[a-z0-9])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  const spelt = words.replace(/\b(url|html|sftp|smtp|s3|oauth2|api)\b/g, (word) => word.toUpperCase());
  return spelt.charAt(0).toUpperCase() + spelt.slice(1);
}
