// Writes new data. `like` is the value that it replaces, or a sibling, whose manner it takes.

import { type Data, isCollection, isVacant, type Key, membersOf, Numeral, type Path } from "./data";
import { blockEntry, type Fragment } from "./fragments";
import { blockScalar, keyText, lineScalar } from "./scalars";
import type { Style } from "./style";
import { beginsLine, hanging } from "./text";
import { type Entry, entriesOf, type Item, isBlock, isBlockScalar, ownEntry, type Quoting } from "./tree";

const SHORT_LINE = 80;

const quotingOf = (item: Item | undefined): Quoting => (item?.kind === "scalar" ? item.quoting : "");

const counterpart = (like: Item | undefined, key: Key): Entry | undefined =>
  ownEntry(like, key) ?? (like?.kind === "list" ? like.entries.at(-1) : undefined);

const someText = (data: Data, test: (text: string) => boolean): boolean =>
  typeof data === "string" ? test(data) : membersOf(data).some(([, each]) => someText(each, test));

export class Writer {
  constructor(
    private readonly text: string,
    readonly style: Style,
  ) {}

  /** Whether each entry between the brackets has a line of its own. */
  isSpread(item: Item | undefined): boolean {
    const first = entriesOf(item)[0];
    return first !== undefined && beginsLine(this.text, first.from);
  }

  key(key: string, inFlow: boolean, wish: Quoting = ""): string {
    return keyText(key, this.style.json ? '"' : wish, inFlow);
  }

  /** On one line, for a place in block style. */
  line(data: Data, like?: Item): string {
    return typeof data === "string" ? lineScalar(data, quotingOf(like), false) : this.flow(data, false, like);
  }

  /** For a place between brackets. `spread` holds where `like` does not say. */
  flow(data: Data, spread: boolean, like?: Item): string {
    const { json, step, flowGap } = this.style;
    if (typeof data === "string") return lineScalar(data, json ? '"' : quotingOf(like), true);
    if (data instanceof Numeral) return json ? data.json : data.written;
    if (!isCollection(data)) return String(data);
    const model = like && entriesOf(like).length && !isBlock(like) ? like : undefined;
    const spreads = model ? this.isSpread(model) : spread;
    const parts = membersOf(data).map(([key, each]) => {
      const other = counterpart(like, key);
      const value = this.flow(each, spreads && json, other?.value);
      return typeof key === "number"
        ? value
        : `${this.key(key, true, other?.name?.quoting)}:${flowGap}${value}`;
    });
    const [opening, closing] = data instanceof Map ? ["{", "}"] : ["[", "]"];
    if (!parts.length) return opening + closing;
    if (spreads) return `${opening}${hanging(`\n${parts.join(",\n")}`, step)}\n${closing}`;
    const padding = model && this.text[model.from + 1] === " " ? " " : "";
    return opening + padding + parts.join(`,${flowGap}`) + padding + closing;
  }

  /** For a place in block style. */
  block(data: Data, path: Path, like?: Item): Fragment {
    const lines = typeof data === "string" && this.lines(data, like);
    if (lines) return { shape: "lines", text: lines };
    if (!isCollection(data) || this.staysOnItsLine(data, path, like)) {
      return { shape: "inline", text: this.line(data, like) };
    }
    const entries = membersOf(data).map(([key, each]) => {
      const other = counterpart(like, key);
      const name = typeof key === "string" ? this.key(key, false, other?.name?.quoting) : undefined;
      return blockEntry(name, this.block(each, [...path, key], other?.value), this.style).text;
    });
    return { shape: data instanceof Map ? "map" : "list", text: entries.join("\n") };
  }

  private lines(text: string, like: Item | undefined): string | undefined {
    const wasBlock = like !== undefined && isBlockScalar(like);
    const wasEscaped = quotingOf(like) === '"' && String(like?.data).includes("\n");
    const wanted = wasBlock || (text.includes("\n") && !wasEscaped);
    return wanted ? blockScalar(text, quotingOf(like), this.style.step) : undefined;
  }

  private staysOnItsLine(data: Data, path: Path, like: Item | undefined): boolean {
    if (isVacant(data)) return true;
    if (like && entriesOf(like).length && Array.isArray(like.data) === Array.isArray(data))
      return !isBlock(like);
    if (path[0] === "edges" && path.length === 2) return true;
    if (path.length === 1 || (path[0] === "nodes" && path.length === 2) || path.at(-1) === "config")
      return false;
    const isFlat = (each: Data) => membersOf(each).every(([, member]) => !isCollection(member));
    const small = Array.isArray(data) ? isFlat(data) : !membersOf(data).some(([, each]) => !isFlat(each));
    const growing = data instanceof Map && data.has("nodeSlug");
    if (!small || growing || someText(data, (text) => /\n|\$\{\{/.test(text))) return false;
    return this.flow(data, false).length <= SHORT_LINE;
  }
}
