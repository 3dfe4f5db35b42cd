import assert from "node:assert/strict";
import { test } from "node:test";
import { Doc, remove, renameNode, set, setSource, type Value } from "../src/document";
import { forms, pathsIn, Walk } from "./support/walks";

const seed = Number(process.env.SEED ?? 1);
const texts = forms();
const hasAlias = (text: string) => /: \*\w/.test(text);
const unshared = texts.filter((text) => !hasAlias(text));

test("any edit gives the data that was meant, and JSON stays JSON", () => {
  const walk = new Walk(seed);
  for (const text of texts) {
    for (const { what, before, after, expected } of walk.steps(text, 12)) {
      assert.deepEqual(after.get([]), expected, `${what} in:\n${before.text}`);
      if (/^\{\s*"/.test(text)) assert.deepEqual(JSON.parse(after.text), expected);
    }
  }
});

test("to add a value and remove it gives the text back", () => {
  const walk = new Walk(seed);
  for (const doc of unshared.map((text) => new Doc(text))) {
    for (let count = 0; count < 3; count++) {
      const vacancy = walk.vacancy(doc.get([]) as Value);
      const path =
        typeof vacancy.at(-1) === "string" ? [...vacancy, ...walk.pick([[], ["a", "b"]])] : vacancy;
      assert.equal(remove(set(doc, path, walk.value()), path).text, doc.text, JSON.stringify(path));
    }
  }
});

test("to change a number changes one line", () => {
  const walk = new Walk(seed);
  for (const doc of unshared.map((text) => new Doc(text))) {
    const numbers = [...pathsIn(doc.get([]) as Value)].filter(([, value]) => typeof value === "number");
    if (!numbers.length) continue;
    const before = doc.text.split("\n");
    const after = set(doc, walk.pick(numbers)[0], 98765).text.split("\n");
    assert.equal(after.filter((line, index) => line !== before[index]).length, 1);
  }
});

test("a value's source means the value, and its range leads back to its path", () => {
  const empty = new Doc("a:\n");
  for (const doc of texts.filter((_, index) => index % 5 === 0).map((text) => new Doc(text))) {
    for (const [path, value] of [...pathsIn(doc.get([]) as Value)].slice(1)) {
      assert.deepEqual(setSource(empty, ["a"], doc.source(path) as string).get(["a"]), value);
      if (hasAlias(doc.text)) continue;
      assert.deepEqual(doc.pathAt(doc.rangeOf(path)?.from ?? -1).slice(0, path.length), path);
    }
  }
});

test("to rename a node and back gives the text back", () => {
  const walk = new Walk(seed);
  for (const doc of texts.map((text) => new Doc(text))) {
    const nodes = doc.get(["nodes"]) as { id: string }[];
    const { id } = walk.pick(nodes);
    assert.equal(renameNode(renameNode(doc, id, "other"), "other", id).text, doc.text);
  }
});

test("a text that is cut off anywhere still gives a path", () => {
  const text = texts.at(-1) as string;
  for (let end = text.indexOf("nodeSlug"); end < text.indexOf("\nedges"); end++) {
    assert.equal(new Doc(text.slice(0, end)).pathAt(text.slice(0, end).trimEnd().length)[0], "nodes");
  }
});
