import { applied, type Change, put } from "./changes";
import { dataOf } from "./checking";
import { type Data, dataAt, isVacant, nameOf, type Path, toData } from "./data";
import type { Doc } from "./doc";
import { EditError } from "./errors";

export interface Edge {
  from: string;
  port: string;
  to: string;
}

export function listAt(doc: Doc, key: "nodes" | "edges"): Data[] {
  const list = dataAt(dataOf(doc), [key]);
  if (Array.isArray(list)) return list;
  if (isVacant(list)) return [];
  throw new EditError(`"${key}" is not a list. Correct it in the YAML view first.`);
}

export function existingNode(doc: Doc, id: string): Path {
  listAt(doc, "nodes");
  const path = doc.nodePath(id);
  if (!path) throw new EditError(`There is no node "${id}".`);
  return path;
}

/** One for each element of `edges`. An end that is not written is empty. */
export function edgesOf(doc: Doc): Edge[] {
  return listAt(doc, "edges").map((edge) => ({
    from: nameOf(dataAt(edge, ["from"])) ?? "",
    port: nameOf(dataAt(edge, ["port"])) ?? "out",
    to: nameOf(dataAt(edge, ["to"])) ?? "",
  }));
}

export function edgeRemovals(doc: Doc, test: (edge: Edge) => boolean): Change[] {
  return edgesOf(doc)
    .flatMap((edge, index): Change[] => (test(edge) ? [{ kind: "remove", path: ["edges", index] }] : []))
    .reverse();
}

const isSame = (a: Edge, b: Edge) => a.from === b.from && a.port === b.port && a.to === b.to;

export function connect(doc: Doc, edge: Edge): Doc {
  const { from, port, to } = edge;
  for (const id of [from, to]) existingNode(doc, id);
  const edges = edgesOf(doc);
  if (edges.some((each) => isSame(each, edge))) return doc;
  if (from === to) throw new EditError("A node cannot be connected to itself.");
  const reached = new Set([to]);
  for (const id of reached) for (const each of edges) if (each.from === id) reached.add(each.to);
  if (reached.has(from))
    throw new EditError(`"${to}" already leads to "${from}", so this would make a cycle.`);
  return applied(doc, [
    put(["edges", edges.length], toData(port === "out" ? { from, to } : { from, port, to })),
  ]);
}

export function disconnect(doc: Doc, edge: Edge): Doc {
  return applied(
    doc,
    edgeRemovals(doc, (each) => isSame(each, edge)),
  );
}
