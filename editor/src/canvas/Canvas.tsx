import { type OnConnectEnd, ReactFlow, useReactFlow } from "@xyflow/react";
import { type KeyboardEvent, type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import * as commands from "../draft/commands";
import { useExplained } from "../draft/explaining";
import { focusOn, select, show, useView } from "../frame/view";
import { type CanvasEdge, type CanvasNode, edgeId, edgesOf, nodesOf } from "./elements";
import { useFraming } from "./framing";
import { neighbour } from "./keys";
import { edgeTypes, nodeTypes } from "./shapes";
import { Tools } from "./Tools";

export function Canvas(): ReactNode {
  const graph = useExplained((explained) => explained.graph);
  const problems = useExplained((explained) => explained.problems);
  const known = useExplained((explained) => explained.text !== null);
  const node = useView((view) => view.node);
  const edge = useView((view) => view.edge);
  const flow = useReactFlow();
  const board = useRef<HTMLDivElement>(null);
  useFraming(board, graph, node);

  // A node can be dragged out of the way. The file holds no positions, so the next layout puts it back.
  const [moved, setMoved] = useState<ReadonlySet<string>>(new Set());
  const [nodes, setNodes] = useState<CanvasNode[]>([]);
  function tidy(): void {
    setMoved(new Set());
    setNodes((shown) => renewed(shown, nodesOf(graph, problems)));
  }
  useEffect(tidy, [graph, problems]);

  const shownNodes = useMemo(
    () => nodes.map((each) => (each.id === node ? { ...each, selected: true } : each)),
    [nodes, node],
  );
  const wires = useMemo(() => edgesOf(graph), [graph]);
  const shownEdges = useMemo(() => {
    const chosen = edge && edgeId(edge);
    const loosened = (each: CanvasEdge): CanvasEdge =>
      each.data && (moved.has(each.source) || moved.has(each.target))
        ? { ...each, data: { ...each.data, points: [] } }
        : each;
    return wires.map(loosened).map((each) => (each.id === chosen ? { ...each, selected: true } : each));
  }, [wires, edge, moved]);

  function showAll(): void {
    tidy();
    void flow.fitView({ maxZoom: 1 });
  }

  const keys: Record<string, () => void> = {
    a: commands.offerCatalog,
    c: commands.offerTargets,
    d: commands.duplicate,
    Delete: commands.deleteSelected,
    Backspace: commands.deleteSelected,
    F2: () => focusOn("name"),
    Enter: () => focusOn("inspector"),
    Escape: () => select(null),
    "+": () => flow.zoomIn(),
    "-": () => flow.zoomOut(),
    "0": showAll,
  };

  function onKeyDown(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLAnchorElement) return;
    if (event.key.startsWith("Arrow")) select(neighbour(graph, node, event.key) ?? node);
    else if (!Object.hasOwn(keys, event.key)) return;
    // Held down, Delete would eat its way back through the graph.
    else if (!event.repeat || "+-".includes(event.key)) keys[event.key]?.();
    event.preventDefault();
  }

  return (
    <section className="card plan" aria-label="The graph">
      <Tools showAll={showAll} />
      <div
        id="editor-board"
        ref={board}
        role="application"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keys of the whole canvas are taken here
        tabIndex={0}
        aria-label="Canvas. The arrow keys choose a node, and ? lists the other keys."
        aria-activedescendant={node === null ? undefined : `node-${node}`}
        onKeyDown={onKeyDown}
        onPointerDown={() => focusOn("board")}
      >
        <ReactFlow<CanvasNode, CanvasEdge>
          nodes={shownNodes}
          edges={shownEdges}
          nodeTypes={nodeTypes}
          edgeTypes={edgeTypes}
          onNodesChange={(changes) => setNodes((shown) => changes.applyTo(shown))}
          onNodeClick={(_, { id }) => select(id)}
          onNodeDoubleClick={() => focusOn("name")}
          onNodeDragStart={(_, { id }) => setMoved(new Set([...moved, id]))}
          onEdgeClick={(_, { data }) => useView.setState({ node: null, edge: data })}
          onPaneClick={() => select(null)}
          onConnectEnd={onConnectEnd}
          {...OPTIONS}
        />
        {known && !graph.nodes.length && (
          <button type="button" className="primary first" onClick={commands.offerCatalog}>
            Add the first node
          </button>
        )}
      </div>
    </section>
  );
}

/** Selecting and the keyboard are the editor's own, since they also involve the inspector and the file. */
const OPTIONS = {
  elementsSelectable: false,
  nodesFocusable: false,
  edgesFocusable: false,
  disableKeyboardA11y: true,
  deleteKeyCode: null,
  selectionKeyCode: null,
  panActivationKeyCode: null,
  connectOnClick: false,
  zoomOnDoubleClick: false,
  nodeDragThreshold: 4,
  minZoom: 0.02,
  maxZoom: 1.5,
};

/** A node that has not changed stays the same object, so it is not drawn or measured again. */
function renewed(shown: CanvasNode[], fresh: CanvasNode[]): CanvasNode[] {
  const look = ({ position, width, height, data }: CanvasNode) =>
    JSON.stringify([position, width, height, data]);
  const before = new Map(shown.map((each) => [each.id, each]));
  return fresh.map((each) => {
    const old = before.get(each.id);
    return old && look(old) === look(each) ? old : { ...each, measured: old?.measured };
  });
}

/** An edge may be dropped anywhere on a node. Dropped on nothing, it leads to a new one. */
const onConnectEnd: OnConnectEnd = (event, { fromHandle, toHandle }) => {
  const pointer = "changedTouches" in event ? event.changedTouches[0] : event;
  if (!fromHandle?.id || !pointer) return;
  const port = { from: fromHandle.nodeId, port: fromHandle.id };
  const under = document.elementFromPoint(pointer.clientX, pointer.clientY);
  const to = under?.closest<HTMLElement>(".react-flow__node-box")?.dataset.id ?? toHandle?.nodeId;
  if (to === undefined) {
    if (under?.closest("#editor-board")) show({ kind: "catalog", after: port });
  } else if (to !== port.from) commands.connect({ ...port, to });
};
