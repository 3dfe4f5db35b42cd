import assert from "node:assert/strict";
import { test } from "node:test";
import { Doc } from "../src/document";
import { lines } from "./support/texts";

const doc = new Doc(
  lines(
    "vars:",
    "  base: &base {wait: 2, price: 19.90}",
    "nodes:",
    "  - id: 7",
    "    config:  # about all",
    "      # about big",
    "      big: 12345678901234567890  # digits",
    "      copy: *base",
    "      sql: |",
    "        select 1",
    "    retry: {<<: *base, wait: 3}",
    "    ",
    "  - {id: b}",
  ),
);

test("only YAML 1.2's plain types are read, and keys are text", () => {
  const read = new Doc(
    "{a: [no, 2026-01-01, 1_000, 010, 0x1F, ~, True, !!str 1], 1.10: x, null: y, '<<': z}",
  );
  const a = ["no", "2026-01-01", "1_000", 10, 31, null, true, "1"];
  assert.deepEqual(read.get([]), { a, "1.10": "x", null: "y", "<<": "z" });
});

test("values come through aliases and merges", () => {
  assert.deepEqual(doc.get(["nodes", 0, "retry"]), { wait: 3, price: 19.9 });
  assert.equal(doc.get(["nodes", 0, "config", "copy", "wait"]), 2);
  assert.equal(doc.get(["nodes", 0, "constructor"]), undefined);
});

test("what the server cannot read is not readable", () => {
  const doubling = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`);
  const bad = ["", "- a", "a: [", "a: *b", "a: &a [*a]", "a: 1\n---\nb: 2", "a: {{ b }}", "<<: 1"];
  for (const text of [...bad, `a: ${"[".repeat(5000)}`, lines("a0: &a0 x", ...doubling)]) {
    assert.equal(new Doc(text).readable, false, text);
    assert.equal(new Doc(text).get(["a"]), undefined);
  }
});

test("brackets and quotes may go on without indentation, as the server allows", () => {
  const loose = new Doc(lines("a: [ # c", "{b: x", "y}", "]#c", "d: 'x", "", "y'", "e: 1"));
  assert.deepEqual(loose.get([]), { a: [{ b: "x y" }], d: "x\ny", e: 1 });
  for (const open of ['a: "x\nb: 1\n', 'a: "x\nb: "y"\n', "a: [x\nb: 1\n"]) {
    assert.equal(new Doc(open).readable, false, open);
  }
});

test("a source keeps digits and comments, and stands alone", () => {
  assert.equal(
    doc.source(["nodes", 0, "config"]),
    lines(
      "# about big",
      "big: 12345678901234567890  # digits",
      "copy: {wait: 2, price: 19.90}",
      "sql: |",
      "  select 1",
    ),
  );
  assert.equal(doc.source(["nodes", 0, "retry", "price"]), "19.90");
  assert.equal(doc.source(["nodes", 0, "absent"]), undefined);
});

test("a cursor has the path of the innermost value", () => {
  const at = (text: string) => doc.pathAt(doc.text.indexOf(text) + text.length);
  assert.deepEqual(at("select"), ["nodes", 0, "config", "sql"]);
  assert.deepEqual(at("wait: 3"), ["nodes", 0, "retry", "wait"]);
  assert.deepEqual(at("3}\n    "), ["nodes", 0]);
  const broken = 'nodes:\n  - id: a\n  - id: b\n    config: {url: "${{ nodes.';
  assert.deepEqual(new Doc(broken).pathAt(broken.length), ["nodes", 1, "config", "url"]);
});

test("a range has the key, and that of a shared value is where it is taken in", () => {
  const shown = (...path: (string | number)[]) =>
    doc.text.slice(doc.rangeOf(path)?.from, doc.rangeOf(path)?.to);
  assert.equal(shown("nodes", 0, "config", "big"), "big: 12345678901234567890");
  assert.equal(shown("nodes", 0, "config", "copy", "wait"), "copy: *base");
  assert.equal(shown("nodes", 0, "retry", "price"), "<<: *base");
  assert.equal(doc.rangeOf(["nodes", 2]), undefined);
});

test("a node is found by an id that is written as a number", () => {
  assert.deepEqual(
    [doc.nodePath("7"), doc.nodePath("b"), doc.nodePath("c")],
    [["nodes", 0], ["nodes", 1], undefined],
  );
});
