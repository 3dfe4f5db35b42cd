// The splices that take entries out of a mapping or a list.

import { entryEnd, gapAbove, headingStart } from "./places";
import {
  beginsLine,
  cut,
  insert,
  isBlank,
  isComment,
  lineAfter,
  lineBefore,
  lineEnd,
  lineStart,
  margin,
  type Splice,
} from "./text";
import type { Collection, Entry } from "./tree";

/** `holder` is the entry whose value the collection is. */
export function withoutEntries(text: string, parent: Collection, gone: Entry[], holder?: Entry): Splice[] {
  const left = parent.entries.filter((entry) => !gone.includes(entry));
  const empty = parent.kind === "map" ? "{}" : "[]";
  if (parent.flow) {
    const splices = gone.map((entry) => outOfFlow(text, entry, left));
    if (!left.length && !/\s#/.test(text.slice(parent.from, parent.to))) return [{ ...parent, text: empty }];
    const comma = left.at(-1)?.comma;
    const dangles = comma !== undefined && parent.entries.at(-1)?.comma === undefined;
    return dangles ? [...splices, cut(comma, comma + 1)] : splices;
  }
  if (left.length) return gone.map((entry) => outOfBlock(text, entry, left));
  if (holder?.lead === undefined || !beginsLine(text, parent.from)) return [{ ...parent, text: empty }];
  const at = Math.max(holder.lead, parent.anchor?.to ?? 0, parent.tag?.to ?? 0);
  return [insert(at, ` ${empty}`), ...gone.map((entry) => outOfBlock(text, entry, left))];
}

/** The lines of comment in `outer`, which goes only because the loss of `inner` leaves it empty. */
export function bystanders(text: string, outer: Entry, inner: Entry): string[] {
  if (outer.parent.flow || !beginsLine(text, outer.from)) return [];
  const innerEnd = inner.parent.flow ? lineEnd(text, inner.value.to) : entryEnd(text, inner);
  const around = text.slice(outer.from, inner.from) + text.slice(innerEnd, entryEnd(text, outer));
  return around.split("\n").filter(isComment);
}

function outOfBlock(text: string, entry: Entry, left: Entry[]): Splice {
  const end = entryEnd(text, entry);
  const next = end + Math.max(text.slice(end).search(/[^ \t\n]/), 0);
  if (!beginsLine(text, entry.from)) return cut(entry.from, next);

  const { entries, kind } = entry.parent;
  const first = !left.some((each) => each.from < entry.from);
  const last = !left.some((each) => each.from > entry.from);
  const gap = gapAbove(text, entry).length;
  const gapBelow = next > end && lineStart(text, next) > end + 1;
  // A comment above may be about the neighbours too, unless it and the element are a paragraph of their own.
  const paragraph =
    kind === "list" && entries.length > 1 && (gap > 0 || first) && (gapBelow || (last && gap > 0));
  const heading = headingStart(text, entry);
  const start = paragraph ? heading : lineStart(text, entry.from);
  if (start === heading && first && !last && gapBelow) return cut(start, lineStart(text, next));
  const from = start === heading && (gapBelow || last) ? start - gap : start;
  return text[from - 1] === "\n" ? cut(from - 1, end) : cut(from, end + 1);
}

function outOfFlow(text: string, { from, value, comma }: Entry, left: Entry[]): Splice {
  const to = comma === undefined ? value.to : comma + 1;
  const rest = lineAfter(text, to);
  const start = lineStart(text, from);
  if (beginsLine(text, from)) {
    if (isBlank(rest) || isComment(rest)) return cut(start - 1, to + rest.length);
    const joins = /^\s*[\]}]/.test(rest) && !lineBefore(text, start - 1).includes("#");
    return joins ? cut(start - 1, to) : cut(from, to + margin(rest).length);
  }
  const follows = left.some((each) => each.from < from);
  if (follows || isBlank(rest)) return cut(start + lineBefore(text, from).trimEnd().length, to);
  return cut(from, isComment(rest) ? to : to + margin(rest).length);
}
