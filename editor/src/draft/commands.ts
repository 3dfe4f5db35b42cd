/** What the pointer, the keyboard and the buttons can do to the graph. Each is one step of the history. */

import * as text from "../document";
import { say, select, show, useView } from "../frame/view";
import { nodeNamed, useExplained } from "./explaining";
import { edit } from "./store";

export type Port = Omit<text.Edge, "to">;

const explained = (id: string | null) => nodeNamed(useExplained.getState().graph, id);

/** An error edge is of no use until its node routes failures, so it sees to that too. */
function wired(doc: text.Doc, edge: text.Edge): text.Doc {
  const connected = text.connect(doc, edge);
  const path = connected.nodePath(edge.from);
  if (edge.port !== "error" || !path || explained(edge.from)?.routesErrors) return connected;
  const routing = text.set(connected, [...path, "onError"], "route");
  say(`Failures of ${edge.from} now leave by its error port.`);
  return routing;
}

export const connect = (edge: text.Edge): boolean => edit((doc) => wired(doc, edge));
export const disconnect = (edge: text.Edge): boolean => edit((doc) => text.disconnect(doc, edge));

/** Makes a node, and selects it. */
function make(making: (doc: text.Doc) => { doc: text.Doc; id: string }, after?: Port): void {
  let id = "";
  const made = edit((before) => {
    const result = making(before);
    id = result.id;
    return after ? wired(result.doc, { ...after, to: id }) : result.doc;
  });
  if (made) select(id);
}

export const add = (slug: string, after?: Port): void => make((doc) => text.addNode(doc, slug), after);

/** The new node follows the selected one, at its first port that is free. */
export function offerCatalog(): void {
  const node = explained(useView.getState().node);
  const port = node?.ports.find((each) => !node.edges[each]?.length) ?? node?.ports[0];
  show({ kind: "catalog", after: node && port ? { from: node.id, port } : undefined });
}

export function offerTargets(): void {
  const { node } = useView.getState();
  if (node !== null) show({ kind: "connect", from: node });
}

export function duplicate(): void {
  const { node } = useView.getState();
  if (node !== null) make((doc) => text.duplicateNode(doc, node));
}

export function deleteSelected(): void {
  const { node, edge } = useView.getState();
  if (edge) {
    if (disconnect(edge)) select(edge.from);
  } else if (node !== null && edit((doc) => text.deleteNode(doc, node))) {
    select(useExplained.getState().graph.wires.find((each) => each.to === node)?.from ?? null);
    say(`${node} is deleted. Undo brings it back.`);
  }
}
