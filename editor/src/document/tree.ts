// The values of a text: what each means, and where it is written.

import type { Data, Key } from "./data";
import type { Span } from "./text";

/** `from` and `to` leave out its anchor and tag, and the comment after it. */
interface Written extends Span {
  data: Data;
  anchor?: Span;
  tag?: Span;
}

export type Quoting = "" | "'" | '"' | "|" | ">";

export interface Scalar extends Written {
  kind: "scalar";
  quoting: Quoting;
}

export interface Alias extends Written {
  kind: "alias";
  target: Item | undefined;
}

export interface Collection extends Written {
  kind: "map" | "list";
  flow: boolean;
  entries: Entry[];
}

export type Item = Scalar | Alias | Collection;

/** A key with its value, or an element with its dash. */
export interface Entry {
  parent: Collection;
  key: Key;
  name: Scalar | undefined;
  /** Whether the key is `<<`. */
  merges: boolean;
  from: number;
  /** Just after the colon or the dash, if it has one. */
  lead: number | undefined;
  value: Item;
  /** Where the comma after it is. */
  comma?: number;
}

export interface Tree {
  text: string;
  /** In a text with a problem, as much as could be made out. */
  root: Item;
  problem: string | undefined;
}

export const hasEntries = (item: Item | undefined): item is Collection =>
  item?.kind === "map" || item?.kind === "list";

export const isBlock = (item: Item): boolean => hasEntries(item) && !item.flow;

export const isBlockScalar = (item: Item): boolean =>
  item.kind === "scalar" && (item.quoting === "|" || item.quoting === ">");

export const entriesOf = (item: Item | undefined): Entry[] => (hasEntries(item) ? item.entries : []);

export const resolved = (item: Item): Item => (item.kind === "alias" && item.target) || item;

export function* itemsIn(item: Item): Generator<Item> {
  yield item;
  for (const entry of entriesOf(item)) yield* itemsIn(entry.value);
}

export function lastItemIn(item: Item): Item {
  const last = entriesOf(item).at(-1);
  return last && isBlock(item) ? lastItemIn(last.value) : item;
}

export function ownEntry(item: Item | undefined, key: Key): Entry | undefined {
  if (item?.kind === "list") return typeof key === "number" ? item.entries[key] : undefined;
  return entriesOf(item).findLast((entry) => entry.key === String(key) && !entry.merges);
}

/** The mappings that a `<<` names. */
export function mergedBy(entry: Entry): Item[] {
  const value = resolved(entry.value);
  return value.kind === "list" ? value.entries.map((each) => resolved(each.value)) : [value];
}

/** The entry that gives a key its value, be it behind an alias or a `<<`. */
export function effectiveEntry(item: Item, key: Key): Entry | undefined {
  const holder = resolved(item);
  const own = ownEntry(holder, key);
  if (own) return own;
  const merges = entriesOf(holder).filter((entry) => entry.merges);
  const giver = merges.flatMap(mergedBy).find(({ data }) => data instanceof Map && data.has(String(key)));
  return giver && effectiveEntry(giver, key);
}
