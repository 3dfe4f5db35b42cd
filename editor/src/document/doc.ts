import { dataAt, nameOf, type Path, toValue, type Value } from "./data";
import { entryAt, pathAt, trail } from "./places";
import { read } from "./reading";
import { sourceOf } from "./sources";
import { styleOf } from "./style";
import type { Span } from "./text";
import { entriesOf, isBlockScalar, lastItemIn, resolved, type Tree } from "./tree";
import { Writer } from "./writing";

/** A workflow's text. It never changes, and is parsed once, when something is first asked of it. */
export class Doc {
  #tree: Tree | undefined;
  #writer: Writer | undefined;

  constructor(readonly text: string) {}

  /** For this folder only. */
  get tree(): Tree {
    this.#tree ??= read(this.text);
    return this.#tree;
  }

  /** For this folder only. */
  get writer(): Writer {
    this.#writer ??= new Writer(this.text, styleOf(this.tree));
    return this.#writer;
  }

  /** Whether it is a mapping, with no error of syntax. */
  get readable(): boolean {
    return !this.tree.problem && this.tree.root.kind === "map";
  }

  /** The value that the server would read. It is shared between calls, so nobody may change it. */
  get(path: Path): Value | undefined {
    const data = this.readable ? dataAt(this.tree.root.data, path) : undefined;
    return data === undefined ? undefined : toValue(data);
  }

  /** The value as it is written, as YAML that stands alone. */
  source(path: Path): string | undefined {
    if (!this.readable) return undefined;
    if (!path.length) return this.text;
    const entry = entryAt(this.tree.root, path);
    if (!entry) return undefined;
    const { text } = sourceOf(this.text, this.tree.root, entry, this.writer);
    const last = lastItemIn(resolved(entry.value));
    return isBlockScalar(last) && String(last.data).endsWith("\n") ? `${text}\n` : text;
  }

  /** The innermost value at a cursor, also in a text that is not readable. */
  pathAt(offset: number): Path {
    return pathAt(this.tree, offset);
  }

  /** Where a value is, with its key or dash. For one that is shared, where its alias or `<<` is. */
  rangeOf(path: Path): Span | undefined {
    const { root } = this.tree;
    if (!path.length) return { from: root.from, to: root.to };
    if (!entryAt(root, path)) return undefined;
    const entries = trail(root, path);
    const last = entries.at(-1);
    const merge = entries.length < path.length && entriesOf(last?.value ?? root).find((each) => each.merges);
    const entry = merge || last;
    return entry && { from: entry.from, to: entry.value.to };
  }

  /** Those of a mapping in the file's order, which an object does not keep for keys that are numbers. */
  keys(path: Path): string[] {
    const data = this.readable ? dataAt(this.tree.root.data, path) : undefined;
    return data instanceof Map ? [...data.keys()] : [];
  }

  /** One for each element of `nodes`. It is empty where none is written. */
  get nodeIds(): string[] {
    const nodes = this.readable ? dataAt(this.tree.root.data, ["nodes"]) : undefined;
    return Array.isArray(nodes) ? nodes.map((node) => nameOf(dataAt(node, ["id"])) ?? "") : [];
  }

  nodePath(id: string): Path | undefined {
    const position = this.nodeIds.indexOf(id);
    return position < 0 ? undefined : ["nodes", position];
  }
}
