/** What the pointer, the keyboard and the buttons can do to the graph. Each is one step of the history. */

import * as text from "../document";
import { successorOf } from "../fields/names";
import { say, select, show, useView } from "../frame/view";
import type { Graph } from "../server";
import { TYPIST } from "../text/YamlView";
import { nodeNamed, useExplained } from "./explaining";
import { edit, useDraft } from "./store";

export type Port = Omit<text.Edge, "to">;

const explained = (id: string | null) => nodeNamed(useExplained.getState().graph, id);

// The selection stays on a node that is renamed, and leaves one that is gone. In the file, the cursor sets it.
useDraft.subscribe(({ doc, typist }, before) => {
  const { node } = useView.getState();
  if (node === null || doc === before.doc || typist === TYPIST || !doc.readable) return;
  const now = successorOf(node, before.doc.nodeIds, doc.nodeIds) ?? null;
  if (now !== node) select(now);
});

/** Words for the settings that go with a node's directive, and so leave the file with it. */
export function lossOfDirective(doc: text.Doc, onError: text.Path): string {
  const keys = doc.keys(onError).filter((key) => key !== "directive");
  return keys.length ? `Its ${keys.join(" and ")} has left the file. Undo brings it back.` : "";
}

/** An error edge is of no use until its node routes failures, so it sees to that too. */
function wired(doc: text.Doc, edge: text.Edge): text.Doc {
  const connected = text.connect(doc, edge);
  const path = connected.nodePath(edge.from);
  if (edge.port !== "error" || !path || explained(edge.from)?.routesErrors) return connected;
  const onError = [...path, "onError"];
  const routing = text.set(connected, onError, "route");
  say(`Failures of ${edge.from} now leave by its error port. ${lossOfDirective(doc, onError)}`);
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

export const offerCatalog = (): void => show({ kind: "catalog" });

/** Where a new node follows this one: at its first port that is free. Most that are not yet read have `out`. */
export function nextPort(graph: Graph, from: string): Port | undefined {
  const ports = nodeNamed(graph, from)?.ports ?? ["out"];
  const isFree = (port: string) => !graph.wires.some((wire) => wire.from === from && wire.port === port);
  const port = ports.find(isFree) ?? ports[0];
  return port === undefined ? undefined : { from, port };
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
