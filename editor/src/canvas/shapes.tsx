/** How a node, a loop's frame and an edge are drawn. */

import {
  BaseEdge,
  type EdgeProps,
  Handle,
  type NodeProps,
  Position,
  useUpdateNodeInternals,
} from "@xyflow/react";
import { memo, type ReactNode, useEffect, useRef } from "react";
import { Icon } from "../frame/Icon";
import type { BoxNode, CanvasEdge } from "./elements";

const PORT_SPACING = 18;

function Box({ id, data: { slug, ports, caption, overhang } }: NodeProps<BoxNode>): ReactNode {
  const measure = useUpdateNodeInternals();
  const shape = JSON.stringify([ports, overhang]);
  const measured = useRef(shape);
  useEffect(() => {
    if (measured.current !== shape) measure(id);
    measured.current = shape;
  }, [shape, measure, id]);

  const isOuter = (port: string): boolean => overhang > 0 && port !== "item";
  return (
    <div
      id={`node-${id}`}
      className={`box ${caption.tone}`}
      title={id}
      role="img"
      aria-label={`${id}, ${slug}. ${caption.words}`}
    >
      <Handle type="target" position={Position.Left} isConnectableStart={false} />
      <b className="one-line">{id}</b>
      <span className="one-line muted">{slug}</span>
      {caption.words && (
        <span className="status">
          <Icon name={caption.icon} />
          {caption.words}
        </span>
      )}
      {ports.map((port) => {
        // A lone port is in the middle, with `error` below it, so that the main path is a straight line.
        const beside = ports.filter((each) => isOuter(each) === isOuter(port));
        const middle = beside.length > 2 ? (beside.length - 1) / 2 : 0;
        const top = `calc(50% + ${(beside.indexOf(port) - middle) * PORT_SPACING}px)`;
        return (
          <Handle
            key={port}
            id={port}
            type="source"
            position={Position.Right}
            className={port === "error" ? "error" : undefined}
            style={{ top, right: isOuter(port) ? -overhang : 0 }}
          >
            {port !== "out" && <span className="one-line">{port}</span>}
          </Handle>
        );
      })}
    </div>
  );
}

/** It keeps to the lanes that the layout left free for it. With none, it is one curve. */
function Wire({ sourceX, sourceY, targetX, targetY, data }: EdgeProps<CanvasEdge>): ReactNode {
  const [, columnEnd, ...further] = data?.points ?? [];
  const points = [[columnEnd?.[0] ?? sourceX, sourceY], ...further.slice(0, -2), [targetX - 6, targetY]];
  let [x, y] = [sourceX, sourceY];
  let path = `M${x} ${y}`;
  for (const [toX = 0, toY = 0] of points) {
    const reach = Math.abs(toX - x) / 2;
    path += toY === y && toX > x - 12 ? `H${toX}` : `C${x + reach} ${y} ${toX - reach} ${toY} ${toX} ${toY}`;
    [x, y] = [toX, toY];
  }
  return (
    <>
      <BaseEdge path={path} />
      <path className="tip" d={`M${targetX} ${targetY}l-7 -4v8z`} />
    </>
  );
}

export const nodeTypes = { box: memo(Box), frame: () => null };
export const edgeTypes = { wire: memo(Wire) };
