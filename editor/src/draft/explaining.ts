/** Asks the server what the draft means, whenever it changes: one request at a time, for the latest text. */

import { create } from "zustand";
import { ask, type ExplainedNode, type Graph, type Problem, useContact } from "../server";
import { useDraft } from "./store";

interface Explained {
  /** What the problems are about. */
  text: string | null;
  problems: Problem[];
  /** Of `readText`, the last text that could be read, so that half a line does not blank the canvas. */
  graph: Graph;
  readText: string;
}

const PAUSE_MS = 200;
const RETRY_MS = 3000;

export const useExplained = create<Explained>(() => ({
  text: null,
  problems: [],
  graph: { nodes: [], boxes: [], frames: [], wires: [] },
  readText: "",
}));

export const nodeNamed = (graph: Graph, id: string | null): ExplainedNode | undefined =>
  graph.nodes.find((each) => each.id === id);

let asking = false;
let timer: number | undefined;

export function keepExplained(): void {
  useDraft.subscribe(({ doc, typist }, before) => {
    if (doc !== before.doc) askIn(typist ? PAUSE_MS : 0);
  });
  useContact.subscribe((contact) => contact === "lost" && askIn(RETRY_MS));
  askIn(0);
}

function askIn(milliseconds: number): void {
  clearTimeout(timer);
  timer = window.setTimeout(explain, milliseconds);
}

async function explain(): Promise<void> {
  const { text } = useDraft.getState().doc;
  if (asking || (text === useExplained.getState().text && useContact.getState() !== "lost")) return;
  asking = true;
  const answer = await ask<{ problems: Problem[]; graph: Graph | null }>("/editor/explain", { text });
  asking = false;
  if (!(answer instanceof Error)) {
    const { problems, graph } = answer;
    useExplained.setState({ text, problems, ...(graph && { graph, readText: text }) });
  } else if (useContact.getState() === "good") {
    const whole = { line: null, suggestion: null, path: [], node: null };
    useExplained.setState({ text, problems: [{ ...whole, severity: "error", message: answer.message }] });
  }
  if (useContact.getState() !== "signed-out") askIn(useContact.getState() === "lost" ? RETRY_MS : 0);
}
