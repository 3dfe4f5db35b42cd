import { describe } from "node:test";
import { type Path, remove, renameKey, set, setSource, type Value } from "../src/document";
import { edits, lines, refuses } from "./support/texts";

edits(
  "a source with a merge in it is still a merge once it is edited",
  lines("a: &a {x: 1}", "b:", "  <<: *a", "  y: 2"),
  (doc) => setSource(doc, ["b"], `${doc.source(["b"])}0`),
  lines("a: &a {x: 1}", "b:", "  <<: {x: 1}", "  y: 20"),
);

describe("set", () => {
  const cases: [string, string, Path, Value, string][] = [
    ["keeps a comment and other digits", "a: 1  # c\nb: 19.90\n", ["a"], 2, "a: 2  # c\nb: 19.90\n"],
    ["keeps single quotes", "a: 'x'\n", ["a"], "it's", "a: 'it''s'\n"],
    ["keeps double quotes", 'a: "x"\n', ["a"], "y", 'a: "y"\n'],
    ["drops quotes for a number", 'a: "5"\n', ["a"], 5, "a: 5\n"],
    ["leaves an expression plain", "a: x\n", ["a"], "${{ b }}", "a: ${{ b }}\n"],
    ["quotes an expression in brackets", "a: [x]\n", ["a", 0], "${{ b }}", 'a: ["${{ b }}"]\n'],
    ["quotes what looks like a number", "a: x\n", ["a"], "010", 'a: "010"\n'],
    ["leaves `no` plain", "a: x\n", ["a"], "no", "a: no\n"],
    ["fills a key without a value", "a:  # c\nb: 1\n", ["a"], "x", "a: x  # c\nb: 1\n"],
    ["fills a key without a colon", "b: {a, c}\n", ["b", "a"], 1, "b: {a: 1, c}\n"],
    ["drops a tag", "a: !!str 1\n", ["a"], 2, "a: 2\n"],
    ["writes lines as a block", "a: x  # c\nb: 1\n", ["a"], "y\nz", "a: |-  # c\n  y\n  z\nb: 1\n"],
    ["keeps a block's indentation", "a: | # c\n     x\n", ["a"], "x\ny\n", "a: | # c\n     x\n     y\n"],
    [
      "keeps folded lines",
      "a: >-\n  b c\n  d e\n  f\n",
      ["a"],
      "b c x y e f",
      "a: >-\n  b c\n  x y e\n  f\n",
    ],
    ["quotes lines that would swallow a comment", "a: x\n    # c\n", ["a"], "y\nz", 'a: "y\\nz"\n    # c\n'],
    [
      "makes small settings one line",
      "a:\n  b: 1\n",
      ["a", "retry", "n"],
      5,
      "a:\n  b: 1\n  retry: {n: 5}\n",
    ],
    [
      "makes a config a block",
      "a:\n    b: 1\n",
      ["a", "config", "n"],
      5,
      "a:\n    b: 1\n    config:\n        n: 5\n",
    ],
    [
      "opens an empty config",
      "a:\n  config: {}  # c\n",
      ["a", "config", "n"],
      5,
      "a:\n  config:  # c\n    n: 5\n",
    ],
    ["appends to a list that is not indented", "a:\n- 1\nb: 2\n", ["a", 1], 3, "a:\n- 1\n- 3\nb: 2\n"],
    ["appends between brackets", "a: { b: 1 }\n", ["a", "c"], 2, "a: { b: 1, c: 2 }\n"],
    ["appends after a comment in brackets", "a: [\n  1  # c\n]\n", ["a", 1], 2, "a: [\n  1,  # c\n  2\n]\n"],
    ["gives a bare pair its braces", "a: [b: 1]\n", ["a", 0, "c"], 2, "a: [{b: 1, c: 2}]\n"],
    ["adds no final break", "a: 1", ["b"], 2, "a: 1\nb: 2"],
    ["keeps the meaning of a block that ends the file", "a: |\n  x", ["b"], 2, "a: |-\n  x\nb: 2\n"],
    ["reads past a byte-order mark", "\ufeffa: 1\n", ["b"], 2, "\ufeffa: 1\nb: 2\n"],
    [
      "changes only what differs",
      "a:\n  b: 1.50  # c\n  d: 1\n",
      ["a"],
      { b: 1.5, d: 2 },
      "a:\n  b: 1.50  # c\n  d: 2\n",
    ],
    ["takes only the missing element", "a:\n- x\n- y\n- z  # c\n", ["a"], ["x", "z"], "a:\n- x\n- z  # c\n"],
    ["keeps JSON's tabs", '{\n\t"a": 1\n}', ["b", "c"], "x", '{\n\t"a": 1,\n\t"b": {\n\t\t"c": "x"\n\t}\n}'],
    ["keeps JSON compact", '{"a":1}', ["b"], ["x", 1], '{"a":1,"b":["x",1]}'],
  ];
  for (const [name, before, path, value, after] of cases)
    edits(name, before, (doc) => set(doc, path, value), after);

  refuses("refuses a broken file", "a: [", (doc) => set(doc, ["a"], 1), /cannot be read/);
  refuses("refuses a key in a text", "a: x\n", (doc) => set(doc, ["a", "b"], 1), /"a" is not a mapping/);
  refuses("refuses a gap in a list", "a: [1]\n", (doc) => set(doc, ["a", 2], 1), /no position 2/);
  refuses("refuses infinity", "a: 1\n", (doc) => set(doc, ["a"], 1 / 0), /not a number/);
  refuses("refuses half a character", "a: 1\n", (doc) => set(doc, ["a"], "\ud83d"), /half/);
});

describe("setSource", () => {
  const typed = "# why\nb: 19.90  # price\nc: [0x1F, .5]";
  const cases: [string, string, Path, string, string][] = [
    ["keeps digits", "a: 19.9  # c\n", ["a"], "19.90", "a: 19.90  # c\n"],
    [
      "keeps comments",
      "a: 1\nz: 2\n",
      ["a"],
      typed,
      "a:\n  # why\n  b: 19.90  # price\n  c: [0x1F, .5]\nz: 2\n",
    ],
    ["keeps comments under new parents", "z: 2\n", ["a", "b"], "- 1  # c", "z: 2\na:\n  b:\n    - 1  # c\n"],
    [
      "replaces the comments that it showed",
      "a: # k\n  # c\n  b: 1\n  # d\nz: 2\n",
      ["a"],
      "b: 2",
      "a: # k\n  b: 2\nz: 2\n",
    ],
    ["converts between brackets", "z: {a: 1}\n", ["z", "a"], typed, "z: {a: {b: 19.90, c: [0x1F, .5]}}\n"],
    ["converts to JSON", '{"a": 1}', ["a"], typed, '{"a": {"b": 19.90, "c": [31, 0.5]}}'],
    ["quotes a text between brackets", "z: [1]\n", ["z", 0], "a, b", 'z: ["a, b"]\n'],
    [
      "indents pasted JSON",
      "z:\n  a: 1\n",
      ["z", "a"],
      '{\n  "b": 1.0\n}',
      'z:\n  a: {\n    "b": 1.0\n  }\n',
    ],
    ["quotes a tab", "a: 1\n", ["a"], "b\tc", 'a: "b\\tc"\n'],
    ["takes nothing as null", "a: 1\n", ["a"], "", "a: null\n"],
    ["escapes what the server refuses", "a: 1\n", ["a"], '"\x7f"', 'a: "\\u007f"\n'],
  ];
  for (const [name, before, path, yaml, after] of cases) {
    edits(name, before, (doc) => setSource(doc, path, yaml), after);
  }

  refuses("refuses bad YAML", "a: 1\n", (doc) => setSource(doc, ["a"], "[1"), /not valid YAML/);
  refuses("refuses a key twice", "a: 1\n", (doc) => setSource(doc, ["a"], "b: 1\nb: 2"), /twice/);
  refuses("refuses a tag", "a: 1\n", (doc) => setSource(doc, ["a"], "!important x"), /quotes/);
});

describe("remove", () => {
  const cases: [string, string, Path, string][] = [
    [
      "leaves the neighbours' comments",
      "a: 1  # a\n# c\nb: 2  # b\n# d\nd: 3\n",
      ["b"],
      "a: 1  # a\n# c\n# d\nd: 3\n",
    ],
    ["prunes what it leaves empty", "a:\n  b: {c: 1}\nz: 1\n", ["a", "b", "c"], "z: 1\n"],
    ["prunes around a comment", "z: 1\na:\n  # b: 1\n  c: 1\ny: 1\n", ["a", "c"], "z: 1\n  # b: 1\ny: 1\n"],
    ["does not prune an element", "a:\n  - b: 1\n", ["a", 0, "b"], "a:\n  - {}\n"],
    ["does not prune the root", "a: 1\n", ["a"], "{}\n"],
    ["leaves an empty list", "a:  # c\n- 1\nb: 1\n", ["a", 0], "a: []  # c\nb: 1\n"],
    ["takes the key after a dash", "a:\n  - b: 1\n    c: 2\n", ["a", 0, "b"], "a:\n  - c: 2\n"],
    ["takes the first in brackets", "a: [1, 2]\n", ["a", 0], "a: [2]\n"],
    ["takes the last in brackets", "a: [\n  1,  # c\n  2  # d\n]\n", ["a", 1], "a: [\n  1  # c\n]\n"],
    ["takes a block that states its indentation", "a: |2\n    x\n  y\nb: 1\n", ["a"], "b: 1\n"],
    ["leaves alone what is absent", "a: {}\n", ["a", "b"], "a: {}\n"],
  ];
  for (const [name, before, path, after] of cases) edits(name, before, (doc) => remove(doc, path), after);
});

describe("renameKey", () => {
  edits(
    "keeps the place",
    "a: 1  # c\nb: 2\n",
    (doc) => renameKey(doc, ["a"], "x: y"),
    '"x: y": 1  # c\nb: 2\n',
  );
  refuses("refuses a key that is taken", "a: 1\nb: 2\n", (doc) => renameKey(doc, ["a"], "b"), /already/);
});

describe("a shared value", () => {
  const anchored = ["a: &a", "  x: 1.50  # c", "  y: {z: 2}"];
  const [alias, merge] = [lines(...anchored, "b: *a"), lines(...anchored, "b:", "  <<: *a", "  w: 3")];
  const merged = (...rest: string[]) => lines(...anchored, "b:", ...rest);

  edits(
    "is written out at its alias",
    alias,
    (doc) => set(doc, ["b", "x"], 5),
    merged("  x: 5  # c", "  y: {z: 2}"),
  );
  edits("is overridden after <<", merge, (doc) => set(doc, ["b", "x"], 5), `${merge}  x: 5\n`);
  edits(
    "is overridden in depth",
    merge,
    (doc) => set(doc, ["b", "y", "v"], 5),
    `${merge}  y: {z: 2, v: 5}\n`,
  );
  edits(
    "is removed from one place",
    merge,
    (doc) => remove(doc, ["b", "x"]),
    merged("  y: {z: 2}", "  w: 3"),
  );
  edits(
    "changes at its anchor alone",
    alias,
    (doc) => set(doc, ["a", "x"], 5),
    lines("a: &a", "  x: 5  # c", "  y: {z: 2}", "b:", "  x: 1.50  # c", "  y: {z: 2}"),
  );
  edits(
    "outlives its anchor",
    merge,
    (doc) => remove(doc, ["a"]),
    lines("b:", "  x: 1.50", "  y: {z: 2}", "  w: 3"),
  );
  edits(
    "stays shared if the others override the key",
    merge,
    (doc) => set(doc, ["a", "w"], 4),
    lines(...anchored, "  w: 4", "b:", "  <<: *a", "  w: 3"),
  );
});
