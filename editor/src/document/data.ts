// What a text means. Unlike a `Value`, `Data` keeps a number's digits and the order of all keys.

import { EditError } from "./errors";

export type Key = string | number;
export type Path = readonly Key[];
export type Value = null | boolean | number | string | Value[] | { [key: string]: Value };
export type Data = null | boolean | string | Numeral | Data[] | Map<string, Data>;

export class Numeral {
  constructor(readonly written: string) {}

  /** The same digits as JSON spells them. */
  get json(): string {
    if (/^0[ox]/.test(this.written)) return BigInt(this.written).toString();
    return this.written
      .replace(/^\+/, "")
      .replace(/^(-?)0+(?=\d)/, "$1")
      .replace(/^(-?)\./, "$10.")
      .replace(/\.(?!\d)/, ".0");
  }
}

const NUMBER = /^([-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?|0o[0-7]+|0x[\da-fA-F]+)$/;

/** What a scalar without quotes means, as in compiler/document.py. */
export function plainData(text: string): Data {
  if (/^(|~|null|Null|NULL)$/.test(text)) return null;
  if (/^(true|True|TRUE)$/.test(text)) return true;
  if (/^(false|False|FALSE)$/.test(text)) return false;
  return NUMBER.test(text) ? new Numeral(text) : text;
}

export const isCollection = (data: Data | undefined): data is Data[] | Map<string, Data> =>
  data instanceof Map || Array.isArray(data);

export const membersOf = (data: Data | undefined): [Key, Data][] =>
  isCollection(data) ? [...data.entries()] : [];

export const isVacant = (data: Data | undefined): boolean =>
  data == null || (data instanceof Map ? data.size === 0 : Array.isArray(data) && data.length === 0);

export function dataAt(data: Data | undefined, path: Path): Data | undefined {
  let found = data;
  for (const key of path) {
    if (found instanceof Map) found = found.get(String(key));
    else found = Array.isArray(found) && typeof key === "number" ? found[key] : undefined;
  }
  return found;
}

/** An id or a port, which may be written without the quotes that would make it text. */
export function nameOf(data: Data | undefined): string | undefined {
  if (data instanceof Numeral) return data.json;
  return typeof data === "string" || typeof data === "boolean" ? String(data) : undefined;
}

export function same(a: Data | undefined, b: Data | undefined): boolean {
  if (a === b) return true;
  if (a instanceof Numeral) return b instanceof Numeral && a.json === b.json;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((each, index) => same(each, b[index]));
  }
  if (!(a instanceof Map && b instanceof Map) || a.size !== b.size) return false;
  return [...a].every(([key, each]) => same(each, b.get(key)));
}

const values = new WeakMap<object, Value>();

/** The same data gives the same object each time. */
export function toValue(data: Data): Value {
  if (data instanceof Numeral) return Number(data.json);
  if (!isCollection(data)) return data;
  const value =
    values.get(data) ??
    (Array.isArray(data)
      ? data.map(toValue)
      : Object.fromEntries([...data].map(([key, each]) => [key, toValue(each)])));
  values.set(data, value);
  return value;
}

export function toData(value: Value): Data {
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw new EditError(`${value} is not a number that a workflow can hold.`);
    return new Numeral(String(value));
  }
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(toData);
  return new Map(Object.entries(value).map(([key, each]) => [key, toData(each)]));
}

/** A copy with `value` at the path, and with the parents that it lacked. `undefined` removes. */
export function withData(data: Data | undefined, path: Path, value: Data | undefined, depth = 0): Data {
  const key = path[depth];
  if (key === undefined) return value ?? null;
  const parent = isVacant(data) ? (typeof key === "number" ? [] : new Map<string, Data>()) : data;
  const removes = value === undefined && depth === path.length - 1;
  const child = () => withData(dataAt(parent, [key]), path, value, depth + 1);
  if (parent instanceof Map) {
    const copy = new Map(parent);
    if (removes) copy.delete(String(key));
    else copy.set(String(key), child());
    return copy;
  }
  const name = `"${path.slice(0, depth).join(".")}"`;
  if (!Array.isArray(parent) || typeof key !== "number") {
    throw new EditError(`${name} is not a ${typeof key === "number" ? "list" : "mapping"}.`);
  }
  if (!Number.isInteger(key) || key < 0 || key > parent.length) {
    throw new EditError(`The list ${name} has no position ${key}.`);
  }
  return removes ? parent.toSpliced(key, 1) : parent.toSpliced(key, 1, child());
}
