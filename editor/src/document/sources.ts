// Fragments that somebody wrote: taken out of a file, or typed into a field.

import type { Data } from "./data";
import { EditError } from "./errors";
import { type Fragment, shapeOf } from "./fragments";
import { entryEnd } from "./places";
import { read } from "./reading";
import { isPrintable } from "./scalars";
import {
  beginsLine,
  column,
  cut,
  dedented,
  excerpt,
  hangingWidth,
  lineEnd,
  type Splice,
  spliced,
} from "./text";
import { type Entry, entriesOf, type Item, isBlock, isBlockScalar, itemsIn } from "./tree";
import type { Writer } from "./writing";

/** What is put into a file: data, and perhaps the way it was written. */
export interface Content {
  data: Data;
  source?: Fragment;
}

export function withoutAnchors(text: string, item: Item): Splice[] {
  return [...itemsIn(item)].flatMap(({ anchor, from, to }) => {
    if (!anchor) return [];
    const precedesValue = text[anchor.to] === " " && from < to && from < lineEnd(text, anchor.to);
    const spaceBefore = text[anchor.from - 1] === " " ? 1 : 0;
    return precedesValue ? cut(anchor.from, anchor.to + 1) : cut(anchor.from - spaceBefore, anchor.to);
  });
}

/** The value of an entry as it is written, but with no anchor or alias. */
export function sourceOf(text: string, root: Item, entry: Entry, writer: Writer): Fragment {
  const { value } = entry;
  if (value.kind === "alias") {
    const entries = [...itemsIn(root)].flatMap(entriesOf);
    return sourceOf(text, root, entries.find((each) => each.value === value.target) as Entry, writer);
  }
  const shape = shapeOf(value);
  const isBarePair = value.kind === "map" && value.flow && text[value.from] !== "{";
  const countsIndent = isBlockScalar(value) && /^.[-+]?\d/.test(text.slice(value.from, value.from + 3));
  if (value.tag || isBarePair || countsIndent) return { shape: "inline", text: writer.line(value.data) };

  const below = isBlock(value) && beginsLine(text, value.from);
  const from = below ? lineEnd(text, value.anchor?.to ?? entry.lead ?? entry.from) : value.from;
  const to = isBlock(value) ? entryEnd(text, entry) : value.to;
  const splices = withoutAnchors(text, value).filter((splice) => splice.from >= from && splice.to <= to);
  for (const item of itemsIn(value)) {
    if (item.kind === "alias") splices.push({ ...item, text: writer.flow(item.data, false) });
  }
  const written = excerpt(text, { from, to }, splices);
  if (isBlock(value)) return { shape, text: dedented(written, column(text, value.from)).replace(/^\n+/, "") };
  if (shape === "inline") return { shape, text: dedented(written, flowMargin(text, entry, written)) };
  const header = written.replace(/^(\S+).*/, "$1");
  return { shape, text: dedented(header, column(text, entry.from)) };
}

function flowMargin(text: string, entry: Entry, written: string): number {
  const width = hangingWidth(written);
  return /\n\s*[\]}]$/.test(written) ? width : Math.min(width, column(text, entry.from));
}

/** Its parser takes no control character, and a tab only between quotes, in a block scalar or in a comment. */
function suitsTheServer(text: string, root: Item): boolean {
  const quoted = [...itemsIn(root)].filter((item) => item.kind === "scalar" && item.quoting);
  const rest = spliced(
    text,
    quoted.map(({ from, to }) => cut(from, to)),
  );
  return isPrintable(text) && !rest.replace(/(^| )#.*/gm, "").includes("\t");
}

export function typed(yaml: string): Content {
  const { text, root, problem } = read(yaml.endsWith("\n") ? yaml : `${yaml}\n`);
  if (problem) throw new EditError(`This is not valid YAML or JSON: ${problem}.`);
  for (const item of itemsIn(root)) {
    const keys = new Set<unknown>();
    const twice = entriesOf(item).find(({ key }) => keys.size === keys.add(key).size);
    if (twice) throw new EditError(`The key "${twice.key}" is there twice.`);
    const tag = item.tag && text.slice(item.tag.from, item.tag.to);
    if (tag && !/^!(!(str|int|float|bool|null|map|seq))?$/.test(tag)) {
      throw new EditError(`A value cannot begin with ${tag}. Put it in quotes.`);
    }
  }
  if (root.from === root.to || root.anchor || root.tag || !suitsTheServer(text, root))
    return { data: root.data };
  const end = Math.max(root.to, text.trimEnd().length);
  const written = `\n${text.slice(0, end)}`.replace(/\n(---|\.\.\.)[ \t]*(?=\n|$)/g, "");
  const width = beginsLine(text, root.from) ? column(text, root.from) : 0;
  return { data: root.data, source: { shape: shapeOf(root), text: dedented(written, width).trimStart() } };
}
