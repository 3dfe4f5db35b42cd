// From a path to its place in the text and back, and the lines that belong to an entry.

import type { Key, Path } from "./data";
import { beginsLine, column, isComment, lineAfter, lineBefore, lineEnd, lineStart, margin } from "./text";
import { type Entry, effectiveEntry, hasEntries, type Item, ownEntry, type Tree } from "./tree";

/** The entries along a path, as far as they are written there: it ends at an alias or an inherited key. */
export function trail(root: Item, path: Path): Entry[] {
  const entries: Entry[] = [];
  for (const key of path) {
    const entry = ownEntry(entries.at(-1)?.value ?? root, key);
    if (!entry) break;
    entries.push(entry);
  }
  return entries;
}

/** The entry that gives a path its value, wherever it is written. */
export function entryAt(root: Item, path: Path): Entry | undefined {
  let entry: Entry | undefined;
  for (const key of path) {
    entry = effectiveEntry(entry?.value ?? root, key);
    if (!entry) break;
  }
  return entry;
}

export function pathAt({ text, root }: Tree, offset: number): Path {
  const path: Key[] = [];
  const holds = ({ parent, from, value }: Entry) =>
    parent.flow
      ? offset <= value.to || (offset < parent.to && /^[ \t]*$/.test(text.slice(value.to, offset)))
      : offset <= lineEnd(text, value.to) || column(text, offset) > column(text, from);
  const begun = ({ from }: Entry) =>
    from <= offset || (lineStart(text, from) <= offset && beginsLine(text, from));
  for (let item = root; hasEntries(item); ) {
    const entry = item.entries.findLast(begun);
    if (!entry || entry.merges || !holds(entry)) break;
    path.push(entry.key);
    item = entry.value;
  }
  return path;
}

/** Where the last line of a block entry ends. Comments that follow it, further indented, are part of it. */
export function entryEnd(text: string, entry: Entry): number {
  const width = column(text, entry.from);
  let end = lineEnd(text, entry.value.to);
  for (;;) {
    const line = lineAfter(text, end + 1);
    if (!isComment(line) || margin(line).length <= width) return end;
    end += line.length + 1;
  }
}

/** Where the comments begin that stand right above an entry, in its column. Without any, its own line. */
export function headingStart(text: string, entry: Entry): number {
  const opening = `${lineBefore(text, entry.from)}#`;
  let start = lineStart(text, entry.from);
  while (start > 1 && lineBefore(text, start - 1).startsWith(opening)) start = lineStart(text, start - 1);
  return start;
}

/** The empty lines between a block entry, with its heading, and what is above. */
export function gapAbove(text: string, entry: Entry): string {
  const start = headingStart(text, entry);
  let from = start;
  while (from > 1 && beginsLine(text, from - 1)) from = lineStart(text, from - 1);
  return text.slice(from, start);
}
