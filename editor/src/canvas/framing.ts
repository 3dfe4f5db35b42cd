/** What part of the graph is in view: all of it if that can be read, and else the selected node. */

import { useReactFlow } from "@xyflow/react";
import { type RefObject, useEffect, useRef } from "react";
import type { Graph } from "../server";

const SMALLEST_READABLE = 0.8;
const MARGIN = 36;

export function useFraming(
  board: RefObject<HTMLElement | null>,
  graph: Graph,
  selected: string | null,
): void {
  const flow = useReactFlow();
  const framed = useRef("");
  const all = [...graph.boxes, ...graph.frames];
  const width = Math.max(0, ...all.map((box) => box.x + box.width)) + MARGIN;
  const height = Math.max(0, ...all.map((box) => box.y + box.height));
  const box = graph.boxes.find((each) => each.id === selected);
  const { x, y, width: boxWidth, height: boxHeight } = box ?? { x: -1, y: 0, width: 0, height: 0 };
  const ready = flow.viewportInitialized;

  useEffect(() => {
    const room = board.current?.getBoundingClientRect();
    if (!room || !height || !ready) return;
    const fitting = Math.min(1, (room.width - MARGIN) / width, (room.height - MARGIN) / height);
    const size = `${width} ${height}`;
    let view = flow.getViewport();
    if (!framed.current || (framed.current !== size && fitting >= SMALLEST_READABLE)) {
      const zoom = Math.max(fitting, SMALLEST_READABLE);
      view = {
        x: Math.max(0, room.width - width * zoom) / 2,
        y: Math.max(0, room.height - height * zoom) / 2,
        zoom,
      };
    }
    framed.current = size;
    if (x >= 0) {
      const { zoom } = view;
      view = {
        x: offsetShowing(view.x, x * zoom, boxWidth * zoom, room.width),
        y: offsetShowing(view.y, y * zoom, boxHeight * zoom, room.height),
        zoom,
      };
    }
    void flow.setViewport(view);
  }, [flow, board, ready, width, height, x, y, boxWidth, boxHeight]);
}

function offsetShowing(offset: number, start: number, length: number, room: number): number {
  return offset + start >= 0 && offset + start + length <= room ? offset : (room - length) / 2 - start;
}
