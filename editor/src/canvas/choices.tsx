/** The two things that are picked from a list: a type of node, and where an edge goes. */

import type { ReactNode } from "react";
import { add, connect, type Port } from "../draft/commands";
import { nodeNamed, useExplained } from "../draft/explaining";
import { show } from "../frame/view";
import { page } from "../page";
import { portsOf } from "./elements";
import { Picker } from "./Picker";

export function Catalog({ after }: { after?: Port }): ReactNode {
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
  const existing = ports.flatMap((port) =>
    graph.nodes
      .filter(({ id }) => id !== from && !source?.edges[port]?.includes(id))
      .map(({ id, slug }) => ({
        name: `${port} → ${id}`,
        detail: slug,
        take: () => connect({ from, port, to: id }),
      })),
  );
  return <Picker title={`Connect ${from}`} choices={[...fresh, ...existing]} />;
}
