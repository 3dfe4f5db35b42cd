// No edit is handed out before its text has been read again.

import { type Data, same } from "./data";
import { Doc } from "./doc";
import { EditError } from "./errors";
import { MANNERS, Putter } from "./putting";
import { isJson } from "./style";
import { type Splice, spliced } from "./text";

export function dataOf(doc: Doc): Data {
  if (!doc.readable) throw new EditError("The file cannot be read. Correct it in the YAML view first.");
  return doc.tree.root.data;
}

/** The first result, of splices made in each manner, that means just what is expected. */
export function checked(doc: Doc, expected: Data, plan: (putter: Putter) => Splice[]): Doc | undefined {
  const tried = new Set([doc.text]);
  for (const manner of MANNERS) {
    const text = spliced(doc.text, plan(new Putter(doc.text, doc.writer, manner)));
    if (tried.has(text)) continue;
    tried.add(text);
    const result = new Doc(text);
    const keepsFormat = !doc.writer.style.json || isJson(text);
    if (keepsFormat && result.readable && same(result.tree.root.data, expected)) return result;
  }
  return undefined;
}

export function refuse(): never {
  throw new EditError("This change would alter other parts of the file too. Make it in the YAML view.");
}
