// Renames a field wherever the expressions in a text read it. They end as in expressions/syntax.py.

import { type Splice, spliced } from "./text";

const OPENING = "${{";
const TOKEN = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\p{L}\p{N}_]+|\S/gsu;

interface Token {
  text: string;
  from: number;
  to: number;
}

/** The tokens of each expression that is closed. */
function* expressionsIn(text: string): Generator<Token[]> {
  for (let start = text.indexOf(OPENING); start >= 0; ) {
    const tokens: Token[] = [];
    const pattern = new RegExp(TOKEN);
    pattern.lastIndex = start + OPENING.length;
    for (let depth = 0; ; ) {
      const match = pattern.exec(text);
      if (!match) return;
      if (depth === 0 && text.startsWith("}}", match.index)) break;
      depth = Math.max(depth + Number(match[0] === "{") - Number(match[0] === "}"), 0);
      tokens.push({ text: match[0], from: match.index, to: pattern.lastIndex });
    }
    yield tokens;
    start = text.indexOf(OPENING, pattern.lastIndex);
  }
}

interface Access {
  field: string;
  length: number;
  renamed: (to: string) => Splice;
}

/** `.field`, `['field']` or `.get('field'`, if the tokens begin with one. */
function accessAt([first, second, third, fourth]: Token[]): Access | undefined {
  const quoted = (token: Token | undefined, length: number): Access | undefined => {
    if (!token || !/^["']./s.test(token.text)) return undefined;
    const renamed = (text: string) => ({ from: token.from + 1, to: token.to - 1, text });
    return { field: token.text.slice(1, -1), length, renamed };
  };
  if (first?.text === "[") return third?.text === "]" ? quoted(second, 3) : undefined;
  if (first?.text !== "." || !second) return undefined;
  if (third?.text === "(") return second.text === "get" ? quoted(fourth, 5) : undefined;
  const renamed = (to: string) =>
    /^[A-Za-z_]\w*$/.test(to)
      ? { ...second, text: to }
      : { from: first.from, to: second.to, text: `['${to}']` };
  return { field: second.text, length: 2, renamed };
}

/** Renames the texts that `error.node` is compared with: by `==` or `!=` on either side, or by `in [...]`. */
export function withFailedNodeRenamed(text: string, id: string, to: string): string {
  const splices = [...expressionsIn(text)].flatMap((tokens) =>
    tokens.flatMap((token, index) => {
      const access = token.text === "error" ? accessAt(tokens.slice(index + 1, index + 5)) : undefined;
      if (access?.field !== "node" || tokens[index - 1]?.text === ".") return [];
      const compared = [
        ...operandsIn(tokens.slice(index + 1 + access.length)),
        ...(isEquality(tokens.slice(Math.max(index - 2, 0), index))
          ? tokens.slice(index - 3, index - 2)
          : []),
      ];
      return compared
        .filter((each) => each.text === `'${id}'` || each.text === `"${id}"`)
        .map((each) => ({ from: each.from + 1, to: each.to - 1, text: to }));
    }),
  );
  return spliced(text, splices);
}

const isEquality = ([first, second]: Token[]): boolean => /^[=!]=$/.test(`${first?.text}${second?.text}`);

/** What is on the right of the comparison that the tokens begin with. */
function operandsIn(tokens: Token[]): Token[] {
  if (isEquality(tokens)) return tokens.slice(2, 3);
  const [word, opening, ...rest] = tokens.slice(tokens[0]?.text === "not" ? 1 : 0);
  const closing = rest.findIndex((each) => each.text === "]" || each.text === ")");
  return word?.text === "in" && /^[[(]$/.test(opening?.text ?? "") ? rest.slice(0, closing) : [];
}

/** `holders` are the objects that have the field, each as a name and the fields that lead to it. */
export function withFieldRenamed(text: string, holders: string[][], field: string, to: string): string {
  const splices: Splice[] = [];
  for (const tokens of expressionsIn(text)) {
    tokens.forEach((token, index) => {
      if (tokens[index - 1]?.text === ".") return;
      for (const [name, ...fields] of holders) {
        if (token.text !== name) continue;
        let position = index + 1;
        let access: Access | undefined;
        const reads = [...fields, field].every((each) => {
          access = accessAt(tokens.slice(position, position + 4));
          position += access?.length ?? 0;
          return access?.field === each;
        });
        if (reads && access) splices.push(access.renamed(to));
      }
    });
  }
  return spliced(text, splices);
}
