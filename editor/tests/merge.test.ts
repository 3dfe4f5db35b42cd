import assert from "node:assert/strict";
import { test } from "node:test";
import { merge } from "../src/document";
import { lines } from "./support/texts";

const base = lines("a: 1", "b: 1", "c: 1");

test("changes of different lines are both kept, and the same change once", () => {
  const mine = lines("a: 2", "b: 1", "c: 1");
  assert.deepEqual(merge(base, mine, "a: 1\nb: 1\nc: 3"), { text: "a: 2\nb: 1\nc: 3", conflicts: 0 });
  assert.deepEqual(merge(base, mine, mine), { text: mine, conflicts: 0 });
});

test("each conflict is marked and counted", () => {
  const marked = (key: string) => [
    "<<<<<<< your draft",
    `${key}: 2`,
    "=======",
    `${key}: 3`,
    ">>>>>>> deployed",
  ];
  assert.deepEqual(merge(base, lines("a: 2", "b: 1", "c: 2"), lines("a: 3", "b: 1", "c: 3")), {
    text: lines(...marked("a"), "b: 1", ...marked("c")),
    conflicts: 2,
  });
});
