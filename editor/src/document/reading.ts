// Reads a text into a tree, with the meaning that compiler/document.py gives it.

import { Composer, CST, Parser } from "yaml";
import { type Data, plainData } from "./data";
import { withNextJoined } from "./leniency";
import { hangingWidth, type Span } from "./text";
import {
  type Collection,
  type Entry,
  type Item,
  mergedBy,
  type Quoting,
  type Scalar,
  type Tree,
} from "./tree";

const SIZE_LIMIT = 1024 * 1024;
const NESTING_LIMIT = 100;
const QUOTINGS = { scalar: "", "single-quoted-scalar": "'", "double-quoted-scalar": '"' } as const;

type Marks = readonly CST.SourceToken[];
type CollectionToken = CST.BlockMap | CST.BlockSequence | CST.FlowCollection;

const spanOf = ({ offset, source }: CST.SourceToken): Span => ({ from: offset, to: offset + source.length });
const markOf = (marks: Marks, type: CST.SourceToken["type"]) => marks.find((mark) => mark.type === type);
const isLayout = ({ type }: CST.SourceToken) => ["space", "newline", "comment", "comma"].includes(type);

export function read(text: string): Tree {
  const strict = parsed(text, text);
  if (!strict.problem) return strict;
  let joined = text;
  for (let next = withNextJoined(text); next; next = withNextJoined(next)) joined = next;
  const lenient = joined === text ? strict : parsed(text, joined);
  return lenient.problem ? strict : lenient;
}

/** `layout` is the text, or one that has spaces for some of its breaks and comments. */
function parsed(text: string, layout: string): Tree {
  const reader = new Reader(text);
  try {
    const root = reader.document([...new Parser().parse(layout)]);
    return { text, root, problem: reader.problem };
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return { text, root: nothingAt(0), problem: "it is nested too deeply" };
  }
}

const nothingAt = (at: number): Scalar => ({ kind: "scalar", quoting: "", from: at, to: at, data: null });

class Reader {
  problem: string | undefined;
  private readonly anchors = new Map<string, { item: Item; size: number }>();
  private size = 0;
  private depth = 0;

  constructor(private readonly text: string) {}

  document(tokens: CST.Token[]): Item {
    const [first, second] = tokens.filter((token) => token.type === "document").filter(({ value }) => value);
    const root = this.item(first?.value, first?.start ?? [], 0);
    if (second) this.problem ??= "it holds a second document";
    for (const { errors } of new Composer({ schema: "failsafe", uniqueKeys: false }).compose(tokens)) {
      // The server needs no space between a closing quote or bracket and a comment.
      const error = errors.find(({ code, pos }) => code !== "MISSING_CHAR" || this.text[pos[0]] !== "#");
      this.problem = error?.message ?? this.problem;
    }
    return root;
  }

  /** `marks` are what stands before it, and `at` is where it is if nothing is written. */
  private item(token: CST.Token | null | undefined, marks: Marks, at: number): Item {
    const [anchor, tag] = [markOf(marks, "anchor"), markOf(marks, "tag")];
    const sizeBefore = this.size++;
    let item: Item;
    if (token?.type === "alias") item = this.alias(token);
    else if (CST.isCollection(token)) item = this.collection(token);
    else {
      const end = Math.max(at, ...[anchor, tag].map((mark) => (mark ? spanOf(mark).to : 0)));
      const scalar = this.scalar(token, end);
      const isText = tag ? ["!", "!!str"].includes(tag.source) : scalar.quoting !== "";
      if (!isText) scalar.data = plainData(String(scalar.data));
      item = scalar;
    }
    if (tag) item.tag = spanOf(tag);
    if (anchor) {
      item.anchor = spanOf(anchor);
      this.anchors.set(anchor.source.slice(1), { item, size: this.size - sizeBefore });
    }
    return item;
  }

  private alias({ offset, source }: CST.FlowScalar): Item {
    const anchored = this.anchors.get(source.slice(1));
    if (!anchored) this.problem ??= `the alias ${source} has no anchor before it`;
    this.size += anchored?.size ?? 0;
    if (this.size > SIZE_LIMIT) this.problem ??= "with its aliases written out, it is larger than 1 MB";
    const target = anchored?.item;
    return { kind: "alias", target, from: offset, to: offset + source.length, data: target?.data ?? null };
  }

  /** Its data is its text. */
  private scalar(token: CST.Token | null | undefined, at: number): Scalar {
    if (!CST.isScalar(token) || token.type === "alias") return { ...nothingAt(at), data: "" };
    const [from, to] = [token.offset, token.offset + token.source.length];
    const written = token.type === "block-scalar" ? token : { ...token, source: this.text.slice(from, to) };
    // The composer reports the errors.
    const data = CST.resolveAsScalar(written, false, () => {}).value;
    this.size += data.length;
    if (token.type === "block-scalar") return this.blockScalar(token, data);
    return { kind: "scalar", quoting: QUOTINGS[token.type], from, to, data };
  }

  private blockScalar(token: CST.BlockScalar, value: string): Scalar {
    const marks = token.props as CST.SourceToken[];
    const header = marks[0]?.source ?? "";
    const body = token.offset + marks.reduce((length, mark) => length + mark.source.length, 0);
    const lines = token.source.replace(/\n$/, "").split("\n");
    const width = hangingWidth(`\n${token.source}`);
    const count = lines.findLastIndex((line) => header.includes("+") || line.length > width) + 1;
    const length = lines.slice(0, count).join("\n").length;
    const to = length ? body + length : token.offset + header.length;
    // The library supplies the break that a text's last line lacks, and the server does not.
    const data = to === this.text.length ? value.replace(/\n$/, "") : value;
    return { kind: "scalar", quoting: header[0] as Quoting, from: token.offset, to, data };
  }

  private collection(token: CollectionToken): Collection {
    if (++this.depth > NESTING_LIMIT) throw new RangeError();
    const flow = token.type === "flow-collection";
    const kind = (flow ? token.start.source === "[" : token.type === "block-seq") ? "list" : "map";
    const parent: Collection = { kind, flow, entries: [], from: token.offset, to: token.offset, data: null };
    for (const part of token.items as CST.CollectionItem[]) {
      const [comma, previous] = [markOf(part.start, "comma"), parent.entries.at(-1)];
      if (comma && previous) previous.comma = comma.offset;
      const from = (part.start.find((mark) => !isLayout(mark)) ?? part.key ?? part.sep?.[0] ?? part.value)
        ?.offset;
      if (from === undefined) continue;
      parent.entries.push(kind === "map" ? this.pair(parent, part, from) : this.element(parent, part, from));
    }
    const closing = flow ? token.end[0] : undefined;
    if (!flow) parent.from = parent.entries[0]?.from ?? parent.from;
    parent.to = closing ? spanOf(closing).to : (parent.entries.at(-1)?.value.to ?? parent.from);
    parent.data = kind === "map" ? this.mapping(parent) : parent.entries.map((entry) => entry.value.data);
    this.depth--;
    return parent;
  }

  private pair(parent: Collection, part: CST.CollectionItem, from: number): Entry {
    if (part.key?.type === "alias" || CST.isCollection(part.key)) this.problem ??= "a key must be plain text";
    const name = this.scalar(part.key, from);
    const colon = markOf(part.sep ?? [], "map-value-ind");
    const lead = colon && colon.offset + 1;
    const value = this.item(part.value, part.sep ?? [], lead ?? name.to);
    const key = String(name.data);
    return { parent, key, name, merges: key === "<<" && !name.quoting, from, lead, value };
  }

  private element(parent: Collection, part: CST.CollectionItem, from: number): Entry {
    const lead = parent.flow ? undefined : from + 1;
    const value = part.sep ? this.barePair(part, from) : this.item(part.value, part.start, lead ?? from);
    return { parent, key: parent.entries.length, name: undefined, merges: false, from, lead, value };
  }

  /** A mapping without braces, as in `[a: 1]`. */
  private barePair(part: CST.CollectionItem, from: number): Collection {
    const map: Collection = { kind: "map", flow: true, entries: [], from, to: from, data: null };
    const entry = this.pair(map, part, from);
    map.entries.push(entry);
    return Object.assign(map, { to: entry.value.to, data: this.mapping(map) });
  }

  private mapping({ entries }: Collection): Map<string, Data> {
    const result = new Map<string, Data>();
    for (const { data } of entries.filter((entry) => entry.merges).flatMap(mergedBy)) {
      if (data instanceof Map) for (const [key, each] of data) result.has(key) || result.set(key, each);
      else this.problem ??= "<< takes a mapping, or a list of them";
    }
    for (const { key, merges, value } of entries) if (!merges) result.set(String(key), value.data);
    return result;
  }
}
