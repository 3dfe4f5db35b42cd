// Edits of whole nodes. Each returns a new `Doc`, or throws an `EditError`.

import { applied, put } from "./changes";
import { checked, dataOf, refuse } from "./checking";
import { toData, withData } from "./data";
import type { Doc } from "./doc";
import { edgeRemovals, edgesOf, existingNode, listAt } from "./edges";
import { EditError } from "./errors";
import { mentionsRenamed } from "./mentions";
import { entryAt, entryEnd, gapAbove, headingStart } from "./places";
import { withoutAnchors } from "./sources";
import { excerpt, insert } from "./text";
import { type Collection, type Entry, ownEntry } from "./tree";
import { withFinalBreak, withOwnParents } from "./unsharing";

const ID_LIMIT = 100;
const ID = /^\w[\w.-]*$/;

/** Nor is it one that a stray edge names, which would wire the new node. */
function freeId(doc: Doc, wish: string): string {
  const taken = new Set([...doc.nodeIds, ...edgesOf(doc).flatMap((edge) => [edge.from, edge.to])]);
  const valid = wish.replace(/[^\w.-]+/g, "-").replace(/^[-.]+/, "") || "node";
  let id = valid.slice(0, ID_LIMIT);
  const stem = id.replace(/-\d{1,3}$/, "").slice(0, ID_LIMIT - 5);
  for (let count = 2; taken.has(id); count++) id = `${stem}-${count}`;
  return id;
}

export function addNode(doc: Doc, slug: string): { doc: Doc; id: string } {
  const id = freeId(doc, slug.replace(/.*:/, ""));
  const path = ["nodes", listAt(doc, "nodes").length];
  return { doc: applied(doc, [put(path, toData({ id, nodeSlug: slug }))]), id };
}

/** The copy comes just after the original, and has no edges. */
export function duplicateNode(doc: Doc, id: string): { doc: Doc; id: string } {
  const own = withOwnParents(doc, [...existingNode(doc, id), "id"]);
  const copyId = freeId(doc, id);
  return {
    doc: withCopy(own, id, copyId) ?? withCopy(withFinalBreak(own), id, copyId) ?? refuse(),
    id: copyId,
  };
}

function withCopy(doc: Doc, id: string, copyId: string): Doc | undefined {
  const { text } = doc;
  const path = existingNode(doc, id);
  const entry = entryAt(doc.tree.root, path) as Entry;
  const node = entry.value as Collection;
  const nodes = listAt(doc, "nodes").toSpliced(Number(entry.key) + 1, 0, withData(node.data, ["id"], copyId));
  return checked(doc, withData(dataOf(doc), ["nodes"], nodes), (putter) => {
    const [name, content, idPath] = [ownEntry(node, "id"), { data: copyId }, [...path, "id"]];
    const splices = [
      ...withoutAnchors(text, node),
      ...(name ? putter.replace(name, content, idPath) : putter.append(node, "id", content, idPath)),
    ];
    const { flow, entries } = entry.parent;
    if (flow) return putter.besideInFlow(entry, excerpt(text, { from: entry.from, to: node.to }, splices));
    const lines = { from: headingStart(text, entry), to: entryEnd(text, entry) };
    const spaced = entries[Math.max(Number(entry.key), 1)];
    return [insert(lines.to, `\n${spaced ? gapAbove(text, spaced) : ""}${excerpt(text, lines, splices)}`)];
  });
}

/** Also in the edges, loops and expressions that name it. */
export function renameNode(doc: Doc, id: string, to: string): Doc {
  const path = existingNode(doc, id);
  if (to === id) return doc;
  if (!ID.test(to) || to.length > ID_LIMIT) {
    throw new EditError(
      `An id is 1 to ${ID_LIMIT} ASCII letters, digits, "_", "-" and ".", and does not begin with "-" or ".".`,
    );
  }
  if (doc.nodePath(to)) throw new EditError(`There is already a node "${to}".`);
  return applied(doc, [put([...path, "id"], to), ...mentionsRenamed(doc, id, to)]);
}

/** With its edges. */
export function deleteNode(doc: Doc, id: string): Doc {
  const path = existingNode(doc, id);
  const hasTwin = doc.nodeIds.filter((each) => each === id).length > 1;
  const edges = edgeRemovals(doc, (edge) => !hasTwin && (edge.from === id || edge.to === id));
  return applied(doc, [...edges, { kind: "remove", path }]);
}
