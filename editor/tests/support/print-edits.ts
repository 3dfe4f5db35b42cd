// Prints edited texts, each with the data that it should hold, for the server's reader to judge.

import { Doc, set, setSource } from "../../src/document";
import { AWKWARD, forms, Walk } from "./walks";

const PLACES = [
  "a: x\n",
  "a: x",
  "a: 'x' # c\n",
  "a: >\n  x\n  y\nb: 1\n",
  "a: |-\n  x\n",
  "{a: x}\n",
  '{"a": "x"}',
];
const cases: { what: string; text: string; expected: unknown }[] = [];

for (const text of AWKWARD) {
  for (const place of PLACES) {
    const doc = new Doc(place);
    const expected = { ...(doc.get([]) as object), a: text, [text]: [text] };
    const what = JSON.stringify([text, place]);
    cases.push({ what, text: set(set(doc, ["a"], text), [text, 0], text).text, expected });
    cases.push({ what, text: set(doc, ["a"], text).text, expected: { ...(doc.get([]) as object), a: text } });
  }
  const typed = setSource(new Doc("a: x\n"), ["a"], JSON.stringify([text]));
  cases.push({ what: `typed ${JSON.stringify(text)}`, text: typed.text, expected: { a: [text] } });
}

const walk = new Walk(Number(process.argv[2]));
for (const form of forms()) {
  const steps = [...walk.steps(form, 12)];
  for (const { what, after, expected } of steps.filter((_, index) => index % 4 === 3)) {
    cases.push({ what, text: after.text, expected });
  }
}
console.log(JSON.stringify(cases));
