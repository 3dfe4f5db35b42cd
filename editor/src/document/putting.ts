// The splices that replace a value or add an entry.

import { isVacant, type Key, type Path, withData } from "./data";
import { blockEntry, type Fragment, placed } from "./fragments";
import { entryEnd, gapAbove } from "./places";
import { blockScalar, refolded } from "./scalars";
import type { Content } from "./sources";
import { isJson } from "./style";
import {
  beginsLine,
  column,
  cut,
  hanging,
  insert,
  isComment,
  lineAfter,
  lineBefore,
  lineEnd,
  margin,
  type Splice,
  spaces,
} from "./text";
import { type Collection, type Entry, type Item, isBlock, isBlockScalar } from "./tree";
import type { Writer } from "./writing";

/** Tried in this order. Each keeps less of how things were written, and depends less on its surroundings. */
export const MANNERS = ["faithful", "fresh", "one line"] as const;
export type Manner = (typeof MANNERS)[number];

export class Putter {
  constructor(
    private readonly text: string,
    private readonly writer: Writer,
    private readonly manner: Manner,
  ) {}

  /** The content at the end of `rest`, inside new parents. */
  nested(content: Content, rest: Path): Content {
    if (!rest.length) return content;
    const data = withData(undefined, rest, content.data);
    if (!content.source || (content.source.shape === "inline" && !/[\n#]/.test(content.source.text))) {
      return { data };
    }
    const wrap = (inner: Fragment, key: Key) => this.blockEntry(key, inner);
    return { data, source: rest.reduceRight(wrap, content.source) };
  }

  replace(entry: Entry, content: Content, path: Path): Splice[] {
    const { text } = this;
    const { value, parent, lead } = entry;
    const kept = this.keptScalar(entry, content);
    if (kept) return [{ ...value, text: kept }];
    const bare = value.from === value.to;
    const opening = !bare ? "" : entry.name && lead === undefined ? ": " : " ";
    const inPlace = (written: string) => [
      ...(value.tag ? [cut(value.tag.from, Math.min(value.tag.to + 1, value.from))] : []),
      { ...value, text: opening + written },
    ];
    if (parent.flow || lead === undefined) return inPlace(this.inFlow(content, parent, entry.from, value));

    const inline = !isBlock(value) && !isBlockScalar(value);
    const fragment = this.inBlock(content, path, value);
    if (inline && fragment.shape === "inline" && !/^#|\n/.test(fragment.text)) return inPlace(fragment.text);
    if (inline && text.slice(lead, value.from).includes("#")) return inPlace(this.writer.line(content.data));
    const anchor = value.anchor ? ` ${text.slice(value.anchor.from, value.anchor.to)}` : "";
    const slot = {
      inList: !entry.name,
      column: column(text, entry.from),
      anchor,
      comment: this.comment(entry),
    };
    const to = isBlock(value) && content.source ? entryEnd(text, entry) : lineEnd(text, value.to);
    return [{ from: lead, to, text: placed(fragment, slot, this.writer.style) }];
  }

  append(parent: Collection, key: Key, content: Content, path: Path): Splice[] {
    const last = parent.entries.at(-1);
    const like = parent.kind === "list" ? last?.value : undefined;
    if (parent.flow || !last) {
      const value = this.inFlow(content, parent, last?.from ?? parent.from, like);
      const written = parent.kind === "list" ? value : this.flowPair(String(key), value);
      if (!last) return [insert(parent.from + 1, written)];
      const added = this.besideInFlow(last, written);
      const isBarePair = this.text[parent.to - 1] !== "}" && parent.kind === "map";
      return isBarePair ? [insert(parent.from, "{"), ...added, insert(parent.to, "}")] : added;
    }
    const name = parent.kind === "map" ? String(key) : key;
    const { text } = this.blockEntry(name, this.inBlock(content, path, like));
    const apart = (parent.kind === "list" || path.length === 1) && parent.entries.length > 1;
    const gap = apart ? gapAbove(this.text, last) : "";
    const indent = spaces(column(this.text, last.from));
    return [insert(entryEnd(this.text, last), `\n${gap}${indent}${hanging(text, indent)}`)];
  }

  /** Adds an entry after another between brackets, on a line of its own if that one has. */
  besideInFlow({ parent, from, value, comma }: Entry, written: string): Splice[] {
    const { text } = this;
    if (!beginsLine(text, from)) return [insert(value.to, `,${this.writer.style.flowGap}${written}`)];
    const line = `\n${lineBefore(text, from)}${written}`;
    const end = lineEnd(text, comma ?? value.to);
    const followed = parent.entries.some((entry) => entry.from > from && entry.from < end);
    if (end >= parent.to || followed) return [insert(value.to, `,${line}`)];
    return comma === undefined ? [insert(value.to, ","), insert(end, line)] : [insert(end, `${line},`)];
  }

  /** Entries to stand in the place of another. */
  pairs(place: Entry, contents: [string, Content][]): string {
    const { parent, from } = place;
    if (parent.flow) {
      const between = beginsLine(this.text, from) ? `,\n${lineBefore(this.text, from)}` : ", ";
      return contents.map(([key, each]) => this.flowPair(key, this.inFlow(each, parent, from))).join(between);
    }
    const entries = contents.map(([key, each]) => this.blockEntry(key, this.inBlock(each, [])).text);
    return hanging(entries.join("\n"), spaces(column(this.text, from)));
  }

  private flowPair(key: string, value: string): string {
    return `${this.writer.key(key, true)}:${this.writer.style.flowGap}${value}`;
  }

  private blockEntry(key: Key, value: Fragment): Fragment {
    const name = typeof key === "string" ? this.writer.key(key, false) : undefined;
    return blockEntry(name, value, this.writer.style);
  }

  private inBlock({ data, source }: Content, path: Path, like?: Item): Fragment {
    if (this.manner === "one line") return { shape: "inline", text: this.writer.line(data) };
    return source && this.manner === "faithful" ? source : this.writer.block(data, path, like);
  }

  private inFlow({ data, source }: Content, parent: Collection, from: number, like?: Item): string {
    const { json } = this.writer.style;
    const fits = source && (json ? isJson(source.text) : /^[[{"'].*[\]}"']$/s.test(source.text));
    const spread = json && this.writer.isSpread(parent);
    const written =
      fits && source.shape === "inline" && this.manner === "faithful"
        ? source.text
        : this.writer.flow(data, spread, this.manner === "one line" ? undefined : like);
    return hanging(written, margin(lineBefore(this.text, from)));
  }

  /** A scalar of several lines with new text, in the lines and the indentation that it has. */
  private keptScalar({ value, parent }: Entry, { data, source }: Content): string | undefined {
    if (this.manner !== "faithful" || source || typeof data !== "string") return undefined;
    if (value.kind !== "scalar" || value.tag || isVacant(value.data)) return undefined;
    const written = this.text.slice(value.from, value.to);
    const indent = /^\|[-+]?(?:[ \t].*)?\n+( +)/.exec(written)?.[1];
    if (!indent) return refolded(written, value, data, parent.flow);
    const comment = /^\S+(.*)/.exec(written)?.[1] ?? "";
    return blockScalar(data, "|", indent)?.replace("\n", () => `${comment}\n`);
  }

  /** The comment that is about an entry as a whole, with the space before it. */
  private comment({ value, lead = 0 }: Entry): string {
    const { text } = this;
    if (!isBlock(value) && !isBlockScalar(value)) {
      return isComment(lineAfter(text, value.to)) ? lineAfter(text, value.to) : "";
    }
    const compact = isBlock(value) && !beginsLine(text, value.from);
    return compact ? "" : (/[ \t]+#.*/.exec(lineAfter(text, lead))?.[0] ?? "");
  }
}
