/** The two things that are picked from a list: a type of node, and where an edge goes. */

import type { ReactNode } from "react";
import { add, connect, nextPort, type Port } from "../draft/commands";
import { nodeNamed, useExplained } from "../draft/explaining";
import { show, useView } from "../frame/view";
import { page } from "../page";
import { portsOf } from "./elements";
import { Picker } from "./Picker";

/** With no port given, the new node follows the selected one. */
export function Catalog({ after: given }: { after?: Port }): ReactNode {
  const graph = useExplained((explained) => explained.graph);
  const selected = useView((view) => view.node);
  const after = given ?? (selected === null ? undefined : nextPort(graph, selected));
  const choices = page.catalog
    .filter((each) => !each.aliasOf)
    .map(({ slug, summary }) => ({
      name: slug,
      detail: summary,
      take: () => add(slug, after),
    }));
  const port = after && after.port !== "out" ? `, at its ${after.port} port` : "";
  return <Picker title={after ? `Add a node after ${after.from}${port}` : "Add a node"} choices={choices} />;
}

export function Targets({ from, port: only }: { from: string; port?: string }): ReactNode {
  const graph = useExplained((explained) => explained.graph);
  const source = nodeNamed(graph, from);
  const ports = only ? [only] : source ? portsOf(source) : [];
  const fresh = ports.map((port) => ({
    name: `${port} → a new node`,
    detail: "",
    take: () => show({ kind: "catalog", after: { from, port } }),
  }));
  const wires = graph.wires.filter((wire) => wire.from === from);
  const existing = ports.flatMap((port) =>
    graph.nodes
      .filter(({ id }) => id !== from && !wires.some((wire) => wire.port === port && wire.to === id))
      .map(({ id, slug }) => ({
        name: `${port} → ${id}`,
        detail: slug,
        take: () => connect({ from, port, to: id }),
      })),
  );
  return <Picker title={`Connect ${from}`} choices={[...fresh, ...existing]} />;
}
