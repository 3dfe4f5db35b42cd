/** The server's drawing as React Flow's nodes and edges. */

import type { Edge as FlowEdge, Node as FlowNode } from "@xyflow/react";
import type { Edge } from "../document";
import { toneOf } from "../frame/Problems";
import { page } from "../page";
import type { ExplainedNode, Graph, Problem } from "../server";

export interface Caption {
  tone: string;
  icon: string;
  words: string;
}

type BoxData = {
  slug: string;
  ports: string[];
  caption: Caption;
  /** How far to the right a loop's frame ends. All its ports but `item` are there. */
  overhang: number;
};

export type BoxNode = FlowNode<BoxData, "box">;
export type CanvasNode = BoxNode | FlowNode<Record<string, never>, "frame">;
export type CanvasEdge = FlowEdge<Graph["wires"][number], "wire">;

export const edgeId = ({ from, port, to }: Edge): string => JSON.stringify([from, port, to]);

export const portsOf = (node: ExplainedNode): string[] =>
  node.canFail || node.edges.error ? [...node.ports, "error"] : node.ports;

export const isUnwired = (node: ExplainedNode): boolean =>
  node.canFail && node.onError === "route" && !node.edges.error?.length;

export function nodesOf(graph: Graph, problems: Problem[]): CanvasNode[] {
  const boxes = new Map(graph.boxes.map((box) => [box.id, box]));
  const frames = new Map(graph.frames.map((frame) => [frame.id, frame]));
  const framing = graph.frames.map(({ id, x, y, width, height }): CanvasNode => {
    const inert = {
      selectable: false,
      draggable: false,
      zIndex: -1,
      style: { pointerEvents: "none" as const },
    };
    return { id: `frame of ${id}`, type: "frame", position: { x, y }, width, height, data: {}, ...inert };
  });
  const placed = graph.nodes.flatMap((node): CanvasNode[] => {
    const { id, slug } = node;
    const box = boxes.get(id);
    if (!box) return [];
    const { x, y, width, height } = box;
    const frame = frames.get(id) ?? box;
    const own = problems.filter((each) => each.node === id);
    const caption = captionOf(node, own);
    const data = { slug, ports: portsOf(node), caption, overhang: frame.x + frame.width - x - width };
    return [{ id, type: "box", position: { x, y }, width, height, data }];
  });
  return [...framing, ...placed];
}

export function edgesOf(graph: Graph): CanvasEdge[] {
  return graph.wires.map((wire) => ({
    id: edgeId(wire),
    type: "wire",
    source: wire.from,
    sourceHandle: wire.port,
    target: wire.to,
    className: wire.port === "error" ? "wire error" : "wire",
    ariaLabel: `Edge from ${wire.from}, ${wire.port}, to ${wire.to}`,
    data: wire,
  }));
}

/** The one thing about a node that matters most. */
function captionOf(node: ExplainedNode, problems: Problem[]): Caption {
  const tone = toneOf(problems);
  const step = node.steps[""];
  const counted = (noun: string, count: number): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
  const errors = problems.filter((each) => each.severity === "error").length;
  if (errors) return { tone, icon: "cross", words: counted("error", errors) };
  if (isUnwired(node)) return { tone: "warn", icon: "alert", words: "error not wired" };
  if (problems.length) return { tone, icon: "alert", words: counted("warning", problems.length) };
  if (page.failure?.node === node.id) return { tone: "handled", icon: "alert", words: "failed here" };
  if (step && !step.repeatable) return { tone: "quiet", icon: "slash", words: "runs once" };
  return { tone: "quiet", icon: "again", words: step?.timed ? counted("attempt", step.maxAttempts) : "" };
}
