// The server lets brackets and quotes go on in a line that is not indented, and the library does not.

import { CST, Lexer } from "yaml";
import { type Splice, spaces, spliced } from "./text";

interface Token {
  type: CST.TokenType | null;
  from: number;
  to: number;
  /** Of the brackets that are open after it. */
  depth: number;
}

const opens = ({ type }: Token) => type === "flow-map-start" || type === "flow-seq-start";
const isQuoted = ({ type }: Token) => type === "single-quoted-scalar" || type === "double-quoted-scalar";

/** The tokens from an offset on, read as if the text began there. */
function* tokensOf(text: string, start: number): Generator<Token> {
  let [from, depth, isScalar] = [start, 0, false];
  for (const source of new Lexer().lex(text.slice(start))) {
    const type: Token["type"] = isScalar ? null : CST.tokenType(source);
    isScalar = type === "scalar";
    if (isScalar || type === "doc-mode") continue;
    const token = { type, from, to: type === "flow-error-end" ? from : from + source.length, depth };
    if (opens(token)) depth++;
    if (type === "flow-map-end" || type === "flow-seq-end") depth--;
    from = token.to;
    yield { ...token, depth };
  }
}

/** Spaces for the breaks and comments up to the closing bracket or quote, if there is one. */
function joining(text: string, start: number): Splice[] {
  const splices: Splice[] = [];
  for (const { type, from, to, depth } of tokensOf(text, start)) {
    if (type === "flow-error-end") break;
    const source = text.slice(from, to);
    splices.push({ from, to, text: type === "comment" ? spaces(to - from) : source.replaceAll("\n", " ") });
    if (depth === 0) return splices;
  }
  return [];
}

/** With the first such value on one line, and all offsets as they were. None if there is no such value. */
export function withNextJoined(text: string): string | undefined {
  let opening = 0;
  for (const token of tokensOf(text, 0)) {
    if (opens(token) && token.depth === 1) opening = token.from;
    const failed = token.type === "flow-error-end";
    if (!failed && !(isQuoted(token) && token.depth === 0)) continue;
    const splices = joining(text, failed ? opening : token.from);
    const end = splices.at(-1)?.to ?? 0;
    if (end > token.to) {
      const joined = spliced(text, splices);
      return joined === text ? undefined : joined;
    }
    if (failed) break;
  }
  return undefined;
}
