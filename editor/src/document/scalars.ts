// How a text is quoted, so that this library and the server's read it alike.

import { stringify } from "yaml";
import { plainData } from "./data";
import { EditError } from "./errors";
import { hanging, margin } from "./text";
import type { Quoting, Scalar } from "./tree";

// The server's parser refuses these, or takes them for line breaks.
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\u2028\u2029\ufeff\ufffe\uffff]/gu;

export const isPrintable = (text: string) => text.search(UNPRINTABLE) < 0;

function canBePlain(text: string, inFlow: boolean): boolean {
  if (/[\t\n]/.test(text) || !isPrintable(text) || plainData(text) !== text) return false;
  if (inFlow && /[,[\]{}]|^[?:]/.test(text)) return false;
  return stringify(text, { lineWidth: 0 }) === `${text}\n`;
}

function doubleQuoted(text: string): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(UNPRINTABLE, escaped);
}

function refuseHalves(text: string): void {
  if (/\p{Cs}/u.test(text)) throw new EditError("The text holds half of a character. Type it again.");
}

/** On one line, and quoted as wished if that can hold it. */
export function lineScalar(text: string, wish: Quoting, inFlow: boolean): string {
  refuseHalves(text);
  if (wish !== '"' && wish !== "'" && canBePlain(text, inFlow)) return text;
  const single = wish === "'" || (wish !== '"' && /["\\]/.test(text) && !text.includes("'"));
  const fits = isPrintable(text) && !text.includes("\n");
  return single && fits ? `'${text.replaceAll("'", "''")}'` : doubleQuoted(text);
}

/** A key is always text, so one that looks like a number needs no quotes. */
export function keyText(key: string, wish: Quoting, inFlow: boolean): string {
  if (!wish && /^\w[\w.-]*$/.test(key)) return key;
  return lineScalar(key, wish || (key === "<<" ? '"' : ""), inFlow);
}

/** None for a text whose beginning or end the lines around it would change. */
export function blockScalar(text: string, wish: Quoting, indent: string): string | undefined {
  refuseHalves(text);
  const body = text.replace(/\n$/, "");
  if (!isPrintable(text) || !/^\n*[^ \t\n]/.test(body) || /\n[ \t]*$/.test(body)) return undefined;
  const sign = wish === ">" && !body.includes("\n") ? ">" : "|";
  return hanging(`${sign}${body === text ? "-" : ""}\n${body}`, indent);
}

const WORDS = /([ \t\n]+)/;

/** A scalar whose lines are folded, with only the words that differ written anew. It may not read back. */
export function refolded(source: string, { quoting, data }: Scalar, text: string, inFlow: boolean) {
  if (typeof data !== "string" || quoting === "|" || !source.includes("\n")) return undefined;
  if (!isPrintable(text) || /\t|\p{Cs}|^\s/u.test(text)) return undefined;
  if (data.slice(data.trimEnd().length) !== text.slice(text.trimEnd().length)) return undefined;
  if (!quoting && !canBePlain(text, inFlow)) return undefined;
  const opening = quoting === ">" ? (/^.*\n[ \n]*/.exec(source)?.[0] ?? "") : quoting;
  const closing = quoting === ">" ? "" : quoting;
  const words = source.slice(opening.length, source.length - closing.length).split(WORDS);
  const [before, after] = [data.trimEnd().split(WORDS), text.trimEnd().split(WORDS)];
  if (words.length !== before.length) return undefined;
  const indent = margin(opening.slice(opening.lastIndexOf("\n") + 1));
  const fresh = (word: string) => {
    if (closing) return lineScalar(word, quoting, inFlow).slice(1, -1);
    return /^\n+$/.test(word) ? `\n${word}${indent}` : word.replace(/\n(?!\n)/g, `\n${indent}`);
  };
  const firstChange = after.findIndex((word, index) => word !== before[index]);
  const written = after.map((word, index) => {
    const old = firstChange < 0 || index < firstChange ? index : index + before.length - after.length;
    return old >= Math.min(index, firstChange) && before[old] === word ? words[old] : fresh(word);
  });
  return opening + written.join("") + closing;
}
