// Rewrites that keep a file's meaning, and free one place to change alone.

import { checked, dataOf, refuse } from "./checking";
import { withoutEntries } from "./cutting";
import { membersOf, type Path } from "./data";
import type { Doc } from "./doc";
import { entryEnd, trail } from "./places";
import type { Putter } from "./putting";
import { type Content, sourceOf } from "./sources";
import { insert, type Splice } from "./text";
import {
  type Entry,
  effectiveEntry,
  entriesOf,
  hasEntries,
  type Item,
  isBlock,
  isBlockScalar,
  itemsIn,
  lastItemIn,
  mergedBy,
  ownEntry,
} from "./tree";

const rewritten = (doc: Doc, plan: (putter: Putter) => Splice[]): Doc =>
  checked(doc, dataOf(doc), plan) ?? refuse();

function copyOf(doc: Doc, entry: Entry): Content {
  const source = sourceOf(doc.text, doc.tree.root, entry, doc.writer);
  return source.text ? { data: entry.value.data, source } : { data: null };
}

/** The keys that a `<<` brings, in its place. */
function mergeWrittenOut(doc: Doc, merge: Entry, putter: Putter): Splice[] {
  const { parent, from, value } = merge;
  const keys = membersOf(parent.data).map(([key]) => String(key));
  const copies = keys
    .filter((key) => !ownEntry(parent, key))
    .map((key): [string, Content] => [key, copyOf(doc, effectiveEntry(parent, key) as Entry)]);
  if (!copies.length) return withoutEntries(doc.text, parent, [merge]);
  const to = isBlock(value) ? entryEnd(doc.text, merge) : value.to;
  return [{ from, to, text: putter.pairs(merge, copies) }];
}

/** With every parent of the path written in its own place, and not behind an alias or a `<<`. */
export function withOwnParents(doc: Doc, path: Path): Doc {
  const entries = trail(doc.tree.root, path.slice(0, -1));
  const last = entries.at(-1);
  const item = last?.value ?? doc.tree.root;
  const key = path[entries.length] ?? "";
  const inherited = entries.length < path.length - 1 && effectiveEntry(item, key);
  let plan: (putter: Putter) => Splice[];
  if (last && item.kind === "alias") plan = (putter) => putter.replace(last, copyOf(doc, last), path);
  else if (inherited && hasEntries(item))
    plan = (putter) => putter.append(item, key, copyOf(doc, inherited), path);
  else return doc;
  return withOwnParents(rewritten(doc, plan), path);
}

/** Without the `<<` that would still give the path a value once its own key is gone. */
export function withoutInheritance(doc: Doc, path: Path): Doc {
  const { root } = doc.tree;
  const parent = trail(root, path.slice(0, -1)).at(-1)?.value ?? root;
  const gives = (item: Item) => effectiveEntry(item, path.at(-1) ?? "");
  const merge = entriesOf(parent).find((entry) => entry.merges && mergedBy(entry).some(gives));
  return merge ? rewritten(doc, (putter) => mergeWrittenOut(doc, merge, putter)) : doc;
}

/** With each alias written out that a change of the path would reach. */
export function withoutFollowers(doc: Doc, path: Path): Doc {
  const entries = trail(doc.tree.root, path);
  const inner = entries.length === path.length ? entries.at(-1)?.value : undefined;
  const changing = new Set([...entries.map((entry) => entry.value), ...(inner ? itemsIn(inner) : [])]);
  const follows = (item: Item) => item.kind === "alias" && item.target && changing.has(item.target);
  const followers = (item: Item): Entry[] =>
    entriesOf(item).flatMap((entry) => {
      const reached = entry.merges ? [...itemsIn(entry.value)].some(follows) : follows(entry.value);
      return reached ? [entry] : followers(entry.value);
    });
  const found = followers(doc.tree.root);
  if (!found.length) return doc;
  return rewritten(doc, (putter) =>
    found.flatMap((entry) =>
      entry.merges ? mergeWrittenOut(doc, entry, putter) : putter.replace(entry, copyOf(doc, entry), []),
    ),
  );
}

/** With a break after the last line, whose lack is part of a block scalar's meaning. */
export function withFinalBreak(doc: Doc): Doc {
  const { text, tree } = doc;
  if (text.endsWith("\n") || !isBlock(tree.root)) return doc;
  const last = lastItemIn(tree.root);
  const splices = [insert(text.length, "\n")];
  if (isBlockScalar(last) && last.to === text.length) {
    const header = /^\S+/.exec(text.slice(last.from))?.[0] ?? "";
    splices.push({ from: last.from, to: last.from + header.length, text: `${header.replace(/[-+]/, "")}-` });
  }
  return rewritten(doc, () => splices);
}
