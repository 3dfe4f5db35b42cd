// Edits of a key that the user has named. A case of a switch is also a port, so its edges go along.

import { applied, put } from "./changes";
import { dataOf } from "./checking";
import { dataAt, nameOf, type Path } from "./data";
import type { Doc } from "./doc";
import { type Edge, edgeRemovals, edgesOf } from "./edges";
import { remove, renameKey } from "./values";

function leavesBy(doc: Doc, path: Path): (edge: Edge) => boolean {
  const ofNode = (key: string) => nameOf(dataAt(dataOf(doc), [...path.slice(0, 2), key]));
  const isCase = path.slice(2, -1).join(".") === "config.cases" && ofNode("nodeSlug") === "switch";
  return ({ from, port }) => isCase && from === ofNode("id") && port === path.at(-1);
}

export function renameEntry(doc: Doc, path: Path, key: string): Doc {
  const leaves = leavesBy(doc, path);
  const ports = edgesOf(doc).flatMap((edge, index) =>
    leaves(edge) ? put(["edges", index, "port"], key) : [],
  );
  return applied(renameKey(doc, path, key), ports);
}

export const removeEntry = (doc: Doc, path: Path): Doc =>
  applied(remove(doc, path), edgeRemovals(doc, leavesBy(doc, path)));
