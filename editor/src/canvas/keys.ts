/** Moving about the graph with the arrow keys. */

import type { Graph } from "../server";

/** Left and right follow the edges. Up and down go through every node, column by column. */
export function neighbour(graph: Graph, id: string | null, key: string): string | undefined {
  const order = graph.boxes.toSorted((one, other) => one.x - other.x || one.y - other.y).map((box) => box.id);
  const position = id === null ? -1 : order.indexOf(id);
  if (position < 0) return order[0];
  if (key === "ArrowRight") return graph.wires.find((wire) => wire.from === id)?.to;
  if (key === "ArrowLeft") return graph.wires.find((wire) => wire.to === id)?.from;
  return order[position + (key === "ArrowDown" ? 1 : -1)];
}
