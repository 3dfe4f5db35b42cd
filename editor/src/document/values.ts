// Edits of one value. Each returns a new `Doc`, or throws an `EditError`.

import { applied, type Change, put } from "./changes";
import { dataOf } from "./checking";
import { type Data, dataAt, isVacant, type Path, toData, toValue, type Value } from "./data";
import { Doc } from "./doc";
import { EditError } from "./errors";
import { typed } from "./sources";

/** Makes the parents that are missing. A list's length, as the last key, appends. */
export function set(doc: Doc, path: Path, value: Value): Doc {
  return applied(doc, differences(dataAt(dataOf(doc), path), value, path));
}

/** Takes the value as YAML or JSON, and keeps it as it is typed where the place allows. */
export function setSource(doc: Doc, path: Path, yaml: string): Doc {
  if (doc.source(path) === yaml) return doc;
  const content = typed(yaml);
  if (path.length) return applied(doc, [{ kind: "put", path, content }]);
  if (!(content.data instanceof Map)) throw new EditError("A workflow must be a mapping.");
  return new Doc(yaml);
}

/** Also removes the mappings that this leaves empty, short of a list's element. */
export function remove(doc: Doc, path: Path): Doc {
  const data = dataOf(doc);
  if (!path.length) throw new EditError("The workflow as a whole cannot be removed.");
  if (dataAt(data, path) === undefined) return doc;
  let gone = path;
  while (gone.length > 1 && dataAt(data, gone.slice(0, -2)) instanceof Map) {
    const parent = dataAt(data, gone.slice(0, -1));
    if (!(parent instanceof Map) || parent.size > 1) break;
    gone = gone.slice(0, -1);
  }
  return applied(doc, [{ kind: "remove", path: gone, ...(gone !== path && { cause: path }) }]);
}

export function renameKey(doc: Doc, path: Path, key: string): Doc {
  const parent = dataAt(dataOf(doc), path.slice(0, -1));
  const old = String(path.at(-1));
  if (!(parent instanceof Map) || !parent.has(old)) throw new EditError(`There is no key "${old}".`);
  if (key === old) return doc;
  if (parent.has(key)) throw new EditError(`There is already a key "${key}".`);
  return applied(doc, [{ kind: "rename", path, key }]);
}

const isEqual = (data: Data | undefined, value: Value | undefined) =>
  data !== undefined && JSON.stringify(toValue(data)) === JSON.stringify(value);

/** As few changes as will do, so that the parts that are the same keep their comments and digits. */
function differences(old: Data | undefined, value: Value, path: Path): Change[] {
  const whole = [put(path, toData(value))];
  if (isEqual(old, value)) return [];
  if (value === null || typeof value !== "object" || isVacant(old)) return whole;
  if (Array.isArray(value)) return Array.isArray(old) ? listDifferences(old, value, path) : whole;
  if (!(old instanceof Map)) return whole;
  const kept = Object.keys(toValue(old) as object).filter((key) => Object.hasOwn(value, key));
  const keptNow = Object.keys(value).filter((key) => old.has(key));
  if (!kept.length || kept.some((key, index) => key !== keptNow[index])) return whole;
  const gone = [...old.keys()].filter((key) => !Object.hasOwn(value, key));
  return [
    ...Object.entries(value).flatMap(([key, each]) => differences(old.get(key), each, [...path, key])),
    ...gone.map((key): Change => ({ kind: "remove", path: [...path, key] })),
  ];
}

function listDifferences(old: Data[], list: Value[], path: Path): Change[] {
  const surplus = Math.max(old.length - list.length, 0);
  let at = list.length;
  while (surplus && at > 0 && isEqual(old[at - 1 + surplus], list[at - 1])) at--;
  const gone = Array.from({ length: surplus }, (_, index) => at + surplus - 1 - index);
  return [
    ...list.slice(0, at).flatMap((each, index) => differences(old[index], each, [...path, index])),
    ...gone.map((index): Change => ({ kind: "remove", path: [...path, index] })),
  ];
}
