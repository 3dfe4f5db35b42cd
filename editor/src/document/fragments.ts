// A value's YAML apart from any file, and how it is indented to follow a key or a dash.

import type { Style } from "./style";
import { hanging, hangingWidth, lineEnd, spaces } from "./text";
import { type Item, isBlock, isBlockScalar } from "./tree";

export interface Fragment {
  /** `inline` is a scalar or brackets, `lines` a block scalar, and the others are in block style. */
  shape: "inline" | "lines" | "map" | "list";
  text: string;
}

export interface Slot {
  inList: boolean;
  /** That of the key or the dash. */
  column: number;
  /** What stays on the line of the key or dash, each with the space before it. */
  anchor?: string;
  comment?: string;
}

export function shapeOf(item: Item): Fragment["shape"] {
  if (isBlock(item)) return item.kind === "map" ? "map" : "list";
  return isBlockScalar(item) ? "lines" : "inline";
}

/** All that follows the colon or the dash. */
export function placed({ shape, text }: Fragment, slot: Slot, style: Style): string {
  const { inList, anchor = "", comment = "" } = slot;
  const indent = spaces(slot.column);
  const gap = inList ? style.dashGap : " ";
  const block = shape === "map" || shape === "list";
  if (text.startsWith("#") || (block && (!inList || anchor || comment))) {
    const step = shape === "list" && !inList ? style.listStep : style.step;
    return anchor + comment + hanging(`\n${text}`, indent + step);
  }
  if (block) return gap + hanging(text, `${indent} ${gap}`);
  // Only a closing bracket may stand in the column of its key.
  const flush = hangingWidth(text.replace(/\n[\]}].*$/, "")) === 0;
  const moved = hanging(text, flush ? indent + style.step : indent);
  const at = shape === "lines" ? lineEnd(moved, 0) : moved.length;
  return (anchor ? `${anchor} ` : gap) + moved.slice(0, at) + comment + moved.slice(at);
}

/** A block mapping of one key, which is given as it is written, or without a key a list of one element. */
export function blockEntry(key: string | undefined, value: Fragment, style: Style): Fragment {
  const inList = key === undefined;
  const text = (inList ? "-" : `${key}:`) + placed(value, { inList, column: 0 }, style);
  return { shape: inList ? "list" : "map", text };
}
