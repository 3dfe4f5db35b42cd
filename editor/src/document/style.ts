// The habits of a file, which new text follows.

import { beginsLine, column, lineBefore } from "./text";
import { entriesOf, hasEntries, type Item, isBlock, itemsIn, type Tree } from "./tree";

export interface Style {
  json: boolean;
  /** One level of indentation. */
  step: string;
  /** How far a list's dashes are indented under its key. */
  listStep: string;
  /** What follows a dash. */
  dashGap: string;
  /** What follows a colon or a comma between brackets: nothing, in compact JSON. */
  flowGap: string;
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text.replace(/^\ufeff/, ""));
    return true;
  } catch {
    return false;
  }
}

export function styleOf({ text, root }: Tree): Style {
  const first = entriesOf(root)[0];
  if (isJson(text)) {
    const step = first && beginsLine(text, first.from) ? lineBefore(text, first.from) : "  ";
    const flowGap = first && first.lead === first.value.from ? "" : " ";
    return { json: true, step, listStep: step, dashGap: " ", flowGap };
  }
  const [map, list] = [firstUnderKey(text, root, "map"), firstUnderKey(text, root, "list")];
  const step = map?.step || list?.step || "  ";
  const dash = entriesOf(list?.item)[0];
  const dashGap = (dash && /^- +(?=[^ \n#])/.exec(text.slice(dash.from))?.[0].slice(1)) || " ";
  return { json: false, step, listStep: list?.step ?? step, dashGap, flowGap: " " };
}

function firstUnderKey(
  text: string,
  root: Item,
  kind: Item["kind"],
): { item: Item; step: string } | undefined {
  for (const item of itemsIn(root)) {
    if (!hasEntries(item) || item.kind !== "map") continue;
    const entry = item.entries.find(({ value }) => value.kind === kind && isBlock(value));
    if (!entry) continue;
    const width = column(text, entry.value.from) - column(text, entry.from);
    return { item: entry.value, step: " ".repeat(Math.max(width, 0)) };
  }
  return undefined;
}
