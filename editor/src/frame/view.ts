/** What is selected and shown. None of it is part of the draft. */

import { create } from "zustand";
import type { Edge } from "../document";
import type { Port } from "../draft/commands";
import { page } from "../page";

type Shown =
  | { kind: "catalog"; after?: Port }
  | { kind: "connect"; from: string; port?: string }
  | { kind: "review"; path: string }
  | { kind: "link" };

interface View {
  node: string | null;
  edge: Edge | null;
  /** The past run on which expressions show their values. */
  run: string;
  dialog: Shown | null;
  /** A line that the YAML view is asked to go to. A new object asks again. */
  goal: { line: number } | null;
  message: { words: string; serial: number } | null;
}

export const useView = create<View>(() => ({
  node: page.about.node ?? null,
  edge: null,
  run: page.runs[0]?.id ?? "",
  dialog: null,
  goal: null,
  message: null,
}));

export const select = (node: string | null): void => useView.setState({ node, edge: null });
export const show = (dialog: Shown | null): void => useView.setState({ dialog });

export function say(words: string): void {
  useView.setState(({ message }) => ({ message: { words, serial: (message?.serial ?? 0) + 1 } }));
}

export function focusOn(id: "board" | "name" | "inspector" | "execution"): void {
  const element = document.getElementById(`editor-${id}`);
  element?.focus();
  if (id === "execution") element?.scrollIntoView();
  if (element instanceof HTMLInputElement) element.select();
}
