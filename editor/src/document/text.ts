// Lines, columns and splices of plain text.

export interface Span {
  from: number;
  to: number;
}

export interface Splice extends Span {
  text: string;
}

export const cut = (from: number, to: number): Splice => ({ from, to, text: "" });
export const insert = (at: number, text: string): Splice => ({ from: at, to: at, text });
export const spaces = (count: number): string => " ".repeat(Math.max(count, 0));

/** A byte-order mark is before the first line, and takes no column. */
export function lineStart(text: string, offset: number): number {
  const start = offset > 0 ? text.lastIndexOf("\n", offset - 1) + 1 : 0;
  return start === 0 && offset > 0 && text.startsWith("\ufeff") ? 1 : start;
}

export function lineEnd(text: string, offset: number): number {
  const end = text.indexOf("\n", offset);
  return end < 0 ? text.length : end;
}

export const column = (text: string, offset: number): number => offset - lineStart(text, offset);
export const lineBefore = (text: string, offset: number): string =>
  text.slice(lineStart(text, offset), offset);
export const lineAfter = (text: string, offset: number): string => text.slice(offset, lineEnd(text, offset));
export const isBlank = (line: string): boolean => !/[^ \t\n]/.test(line);
export const isComment = (line: string): boolean => /^[ \t]*#/.test(line);
export const beginsLine = (text: string, offset: number): boolean => isBlank(lineBefore(text, offset));
export const margin = (line: string): string => /^[ \t]*/.exec(line)?.[0] ?? "";

/** The text with each line after the first moved to the right. Empty lines stay empty. */
export const hanging = (text: string, indent: string): string => text.replace(/\n(?=[^\n])/g, `\n${indent}`);

export const dedented = (text: string, width: number): string =>
  text.replace(new RegExp(`\n[ \t]{0,${width}}`, "g"), "\n");

/** The least indentation of the lines after the first. */
export function hangingWidth(text: string): number {
  const lines = text.split("\n").slice(1);
  const widths = lines.filter((line) => !isBlank(line)).map((line) => margin(line).length);
  return widths.reduce((least, width) => Math.min(least, width), widths[0] ?? 0);
}

/** Each splice is in the offsets of the text as given. What two of them cut is cut once. */
export function spliced(text: string, splices: readonly Splice[]): string {
  let result = "";
  let position = 0;
  for (const splice of splices.toSorted((a, b) => a.from - b.from || a.to - b.to)) {
    result += text.slice(position, splice.from) + splice.text;
    position = Math.max(position, splice.to);
  }
  return result + text.slice(position);
}

export function excerpt(text: string, { from, to }: Span, splices: readonly Splice[]): string {
  const moved = splices.map((splice) => ({ ...splice, from: splice.from - from, to: splice.to - from }));
  return spliced(text.slice(from, to), moved);
}
