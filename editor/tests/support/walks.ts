// Seeded edits of the examples in several forms, each with the data that it should give.

import { readdirSync, readFileSync } from "node:fs";
import { parseDocument, stringify } from "yaml";
import * as edit from "../../src/document";
import { Doc, type Path, type Value } from "../../src/document";

type Mapping = { [key: string]: Value };

export interface Step {
  what: string;
  before: Doc;
  after: Doc;
  expected: Value;
}

// biome-ignore format: one text to a line would take pages
export const AWKWARD = [
  "", " ", "a ", " a", "a: b", "a:", ":a", "a:b", "a #b", "a#b", "#a", "- a", "-", "-a", "?", "? a", "?a", "*a", "&a",
  "!a", "|", ">", "%a", "@a", "`a", "=", "<<", "---", "...", "~", "null", "true", "no", "on", "1", "010", "1.10", "1e3",
  "1_000", "0x1F", "0o7", "0b1", ".inf", ".NaN", "1:30", "2026-01-01", "a, b", "[a]", "{a}", "a]", "it's", '"a"', "'",
  "a\\b", "${{ item.a }}", "${{ {'a': \"b\"} }}", "a\tb", "\ta", "a\n", "a\nb", "a\nb\n", "a\n\nb", "a\n\n", "\na", "\n",
  " a\nb", "a\n  b\nc", "a \nb ", "a\n ", "a\n \nb", "a\n\tb", "# a\n# b", "a\n---\nb", "a\r\nb", "\0", "\x1b", "\x7f",
  "a\x85b", "a\u00a0", "\u00a0a", "a\u2028b", "a\n\u2029", "\ufeffa", "\uffff", "é 😀", "__proto__", "word ".repeat(40),
];

const COMMENTED = `# top
---
name: commented   # name

vars: {  # open
  a: 1,  # one
  # between
  b: [x,
      y],
  c: 'two
    lines',
}
nodes:
# first
-   id: a   # id
    # inside
    config:   # config
        # above
        text: plain over
          two lines
        empty:
        list:
        - - 1
          - 2
        -
            k: v
        sql: |-  # sql
            select 1

            # no comment
        # below

# second
-   id: b
    label:
        on its own line
    loose: [  # not indented
    {a: 1}, "x
    y"
]
    quoted: "x
    y"
# last
...
`;

const SHARED = `name: shared
vars:
  retry: &retry {maxAttempts: 5, retryOn: &kinds [timeout, data]}
  url: &url "https://shop.example"
nodes:
  - &first
    id: a
    nodeSlug: http-request
    retry: *retry
    config: &config
      url: *url
      note: >-
        folded over
        two lines
      script: |
        one
          two
  - <<: *first
    id: b
  - id: c
    config: {<<: [*config, *retry], kinds: *kinds}
edges: [{from: a, to: b}, {from: a, to: c}]`;

export function forms(): string[] {
  const names = readdirSync("../examples").filter((name) => name.endsWith(".yaml"));
  const examples = names.sort().map((name) => readFileSync(`../examples/${name}`, "utf8"));
  const others = examples.map((text, index) => {
    const data = new Doc(text).get([]);
    return [
      JSON.stringify(data, null, [2, 4, 0][index % 3]),
      stringify(data, { collectionStyle: "flow", lineWidth: 100 }),
      parseDocument(text).toString({ indent: index % 2 ? 4 : 2, indentSeq: index % 2 === 1, lineWidth: 60 }),
    ];
  });
  return [
    ...examples,
    ...others.flat(),
    ...Array<string>(6).fill(COMMENTED),
    ...Array<string>(6).fill(SHARED),
  ];
}

export function* pathsIn(value: Value, path: Path = []): Generator<[Path, Value]> {
  yield [path, value];
  if (value === null || typeof value !== "object") return;
  for (const [key, each] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    yield* pathsIn(each, [...path, key]);
  }
}

const isMapping = (value: Value): value is Mapping =>
  value !== null && typeof value === "object" && !Array.isArray(value);
const at = (value: Value, path: Path) => path.reduce((each, key) => (each as Mapping)[key] as Value, value);

function assign(data: Value, path: Path, value: Value): void {
  const property = { value, enumerable: true, writable: true, configurable: true };
  Object.defineProperty(at(data, path.slice(0, -1)), path.at(-1) as string, property);
}

function drop(data: Value, path: Path): void {
  const parent = at(data, path.slice(0, -1));
  if (Array.isArray(parent)) return void parent.splice(path.at(-1) as number, 1);
  delete (parent as Mapping)[path.at(-1) as string];
  if (typeof path.at(-2) === "string" && !Object.keys(parent as Mapping).length)
    drop(data, path.slice(0, -1));
}

export class Walk {
  constructor(private seed: number) {}

  pick<T>(choices: readonly T[]): T {
    this.seed = (this.seed * 48271) % 2147483647;
    return choices[this.seed % choices.length] as T;
  }

  value(depth = 0): Value {
    const some = () => Array.from({ length: this.pick([0, 1, 2, 3]) }, () => this.value(depth + 1));
    const kind = this.pick(depth < 2 ? ["text", "text", "text", "other", "list", "map"] : ["text", "other"]);
    if (kind === "list") return some();
    if (kind === "map") return Object.fromEntries(some().map((each) => [this.pick(AWKWARD), each]));
    return this.pick<Value>(kind === "text" ? AWKWARD : [null, true, false, 0, -7, 0.25, 1.5e-7]);
  }

  /** A key or a position that holds nothing yet. */
  vacancy(data: Value): Path {
    const [path, parent] = this.pick(
      [...pathsIn(data)].filter(([, each]) => each && typeof each === "object"),
    );
    if (Array.isArray(parent)) return [...path, parent.length];
    return [...path, this.pick(AWKWARD.filter((key) => !Object.hasOwn(parent as Mapping, key)))];
  }

  *steps(text: string, count: number): Generator<Step> {
    let before = new Doc(text);
    for (let index = 0; index < count; index++) {
      const expected: Value = JSON.parse(JSON.stringify(before.get([])));
      const [what, change] =
        index < 3 ? this.ofNodes(before, expected as Mapping) : this.ofValues(before, expected);
      let after: Doc;
      try {
        after = change();
      } catch (cause) {
        throw new Error(`${what} failed in:\n${before.text}`, { cause });
      }
      yield { what, before, after, expected };
      before = after;
    }
  }

  /** Changes `data` as the edit that it returns should. */
  private ofValues(doc: Doc, data: Value): [string, () => Doc] {
    const kind = this.pick(["set", "set", "add", "type", "type anew", "copy", "remove", "rename"]);
    const places = [...pathsIn(data)].slice(1);
    const path =
      ["add", "type anew"].includes(kind) || !places.length ? this.vacancy(data) : this.pick(places)[0];
    const value = this.value();
    const what = `${kind} ${JSON.stringify([path, value])}`;
    const parent = at(data, path.slice(0, -1));
    if (kind === "remove" && places.length) {
      drop(data, path);
      return [what, () => edit.remove(doc, path)];
    }
    if (kind === "rename" && isMapping(parent) && places.length) {
      const key = this.pick(AWKWARD.filter((each) => !Object.hasOwn(parent, each)));
      assign(data, [...path.slice(0, -1), key], at(data, path));
      drop(data, path);
      return [`${what} to ${key}`, () => edit.renameKey(doc, path, key)];
    }
    if (kind === "copy" && places.length) {
      const [origin, copy] = this.pick(places);
      assign(data, path, JSON.parse(JSON.stringify(copy)));
      return [`${what} from ${origin}`, () => edit.setSource(doc, path, doc.source(origin) as string)];
    }
    assign(data, path, value);
    if (!kind.startsWith("type")) return [what, () => edit.set(doc, path, value)];
    const yaml = this.pick([JSON.stringify(value), JSON.stringify(value, null, 2), stringify(value)]);
    // The library does not read back all that it writes.
    const typed =
      !yaml.includes("<<") && JSON.stringify(parseDocument(yaml).toJS()) === JSON.stringify(value)
        ? yaml
        : JSON.stringify(value);
    return [`${what} as ${typed}`, () => edit.setSource(doc, path, typed)];
  }

  private ofNodes(doc: Doc, data: Mapping): [string, () => Doc] {
    const nodes = (data.nodes ?? []) as Mapping[];
    const kind = nodes.length ? this.pick(["add", "duplicate", "delete", "connect"]) : "add";
    const node = this.pick(nodes);
    const id = String(node?.id);
    const adding = () => {
      const added = edit.addNode(doc, "acme:charge");
      data.nodes = [...nodes, { id: added.id, nodeSlug: "acme:charge" }];
      return added;
    };
    const changes: Record<string, () => Doc> = {
      add: () => adding().doc,
      duplicate() {
        const copy = edit.duplicateNode(doc, id);
        nodes.splice(nodes.indexOf(node) + 1, 0, { ...node, id: copy.id });
        return copy.doc;
      },
      delete() {
        data.nodes = nodes.filter((each) => each !== node);
        if (data.edges)
          data.edges = (data.edges as Mapping[]).filter(({ from, to }) => from !== id && to !== id);
        return edit.deleteNode(doc, id);
      },
      connect() {
        const added = adding();
        const edge = { from: id, port: "error", to: added.id };
        data.edges = [...((data.edges ?? []) as Value[]), edge];
        return edit.connect(added.doc, edge);
      },
    };
    return [`${kind} ${id}`, changes[kind] as () => Doc];
  }
}
