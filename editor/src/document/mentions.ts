// Every place where a workflow names a node.

import { type Change, put } from "./changes";
import { dataOf } from "./checking";
import { type Data, dataAt, membersOf, nameOf, type Path } from "./data";
import type { Doc } from "./doc";
import { edgesOf, listAt } from "./edges";
import { withFailedNodeRenamed, withFieldRenamed } from "./expressions";

const LOOPS = ["for-each", "paginate"];

/** The changes that make all mentions of a node say `to`. */
export function mentionsRenamed(doc: Doc, id: string, to: string): Change[] {
  const edges = edgesOf(doc);
  const nodes = listAt(doc, "nodes").map((data, index) => ({
    data,
    path: ["nodes", index],
    id: nameOf(dataAt(data, ["id"])) ?? "",
    slug: nameOf(dataAt(data, ["nodeSlug"])) ?? "",
  }));
  // A merge's output has a field for each node that leads to it.
  const merges = nodes
    .filter((node) => node.slug === "merge" && edges.some((edge) => edge.from === id && edge.to === node.id))
    .map((node) => node.id);
  const everywhere = [["nodes"], ...merges.map((merge) => ["nodes", merge])];

  const changes: Change[] = [];
  const follow = (data: Data, path: Path, holders: string[][]) => {
    const renamed =
      typeof data === "string"
        ? withFailedNodeRenamed(withFieldRenamed(data, holders, id, to), id, to)
        : data;
    if (renamed !== data) changes.push(put(path, renamed));
    for (const [key, each] of membersOf(data)) follow(each, [...path, key], holders);
  };
  for (const [key, data] of membersOf(dataOf(doc))) {
    if (key !== "vars" && key !== "nodes") follow(data, [key], everywhere);
  }
  for (const node of nodes) {
    const arrivals = edges.filter((edge) => edge.to === node.id);
    const afterMerge = arrivals.length > 0 && arrivals.every((edge) => merges.includes(edge.from));
    for (const [key, data] of membersOf(node.data)) {
      const readsMerge = afterMerge && key !== "undo" && key !== "confirm";
      follow(data, [...node.path, key], readsMerge ? [...everywhere, ["input"]] : everywhere);
    }
    const loops =
      LOOPS.includes(node.slug) || edges.some((edge) => edge.from === node.id && edge.port === "item");
    const collects = loops && nameOf(dataAt(node.data, ["config", "collect"])) === id;
    if (collects) changes.push(put([...node.path, "config", "collect"], to));
  }
  edges.forEach((edge, index) => {
    for (const end of ["from", "to"] as const)
      if (edge[end] === id) changes.push(put(["edges", index, end], to));
  });
  return changes;
}
