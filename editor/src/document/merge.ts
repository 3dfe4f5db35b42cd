import { diff3Merge } from "node-diff3";

/** A three-way merge by lines. Each conflict is left in the text, between markers. */
export function merge(base: string, mine: string, theirs: string): { text: string; conflicts: number } {
  // The break after the last line is merged apart, or it would conflict with any change near the end.
  const linesOf = (text: string) => (text ? text.replace(/\n$/, "").split("\n") : []);
  const decider = mine.endsWith("\n") === base.endsWith("\n") ? theirs : mine;
  const regions = diff3Merge(linesOf(mine), linesOf(base), linesOf(theirs));
  const lines = regions.flatMap(({ ok, conflict }) =>
    conflict ? ["<<<<<<< your draft", ...conflict.a, "=======", ...conflict.b, ">>>>>>> deployed"] : ok,
  );
  return {
    text: lines.join("\n") + (lines.length && decider.endsWith("\n") ? "\n" : ""),
    conflicts: regions.filter((region) => region.conflict).length,
  };
}
