/** The draft and its history. Its text is all that the editor changes, and every view follows that. */

import { create } from "zustand";
import { Doc, EditError, merge } from "../document";
import { say } from "../frame/view";
import { type Base, page } from "../page";

/** A step of the history has its base, so that undoing a merge makes the draft stale again. */
export interface Version {
  doc: Doc;
  base: Base;
}

interface Draft extends Version {
  past: Version[];
  future: Version[];
  /** Who is typing. Keystrokes in a row are one step of the history. */
  typist: string | null;
  reason: string;
}

const STEPS_KEPT = 300;

const withPlainLineEnds = (text: string): string => text.replace(/\r\n?/g, "\n");

export const versionOf = (text: string, base: Base): Version => ({
  doc: new Doc(withPlainLineEnds(text)),
  base,
});

export const useDraft = create<Draft>(() => ({
  ...versionOf(page.base.source, page.base),
  past: [],
  future: [],
  typist: null,
  reason: "",
}));

export const isChanged = ({ doc, base }: Version): boolean => doc.text !== withPlainLineEnds(base.source);

/** Whether the page was opened on a later state of the workflow. */
export const isBehind = (base: Base): boolean =>
  base.workflow === page.base.workflow && base.seq < page.base.seq;

/** The text with the line ends that its file came with. */
export const fileOf = ({ doc, base }: Version): string =>
  base.source.includes("\r\n") ? doc.text.replaceAll("\n", "\r\n") : doc.text;

export function adopt(version: Version, typist: string | null = null): void {
  useDraft.setState(({ doc, base, past, typist: last }) => ({
    ...version,
    past: typist !== null && typist === last ? past : [...past.slice(-STEPS_KEPT), { doc, base }],
    future: [],
    typist,
  }));
}

/**
 * Makes a change, or gives the reason why it cannot be made.
 * Each keystroke changes the text as it was before the first, so half a word leaves no quotes behind.
 */
export function attempt(change: (doc: Doc) => Doc, typist: string | null = null): string | null {
  const draft = useDraft.getState();
  const before = typist !== null && typist === draft.typist ? draft.past.at(-1) : draft;
  try {
    const doc = change((before ?? draft).doc);
    if (doc.text !== draft.doc.text) adopt({ doc, base: draft.base }, typist);
    return null;
  } catch (error) {
    if (error instanceof EditError) return error.message;
    throw error;
  }
}

/** Whether the change was made. If it was not, the user is told why. */
export function edit(change: (doc: Doc) => Doc): boolean {
  const refusal = attempt(change);
  if (refusal) say(refusal);
  return !refusal;
}

export function stopTyping(): void {
  useDraft.setState({ typist: null });
}

export const undo = (): void => travel("past", "future");
export const redo = (): void => travel("future", "past");

function travel(from: "past" | "future", to: "past" | "future"): void {
  const draft = useDraft.getState();
  const version = draft[from].at(-1);
  if (!version) return;
  const left = { doc: draft.doc, base: draft.base };
  useDraft.setState({
    ...version,
    [from]: draft[from].slice(0, -1),
    [to]: [...draft[to], left],
    typist: null,
  });
}

/** Goes back to the latest deployment that the page knows of. */
export function discard(): void {
  const { base } = useDraft.getState();
  const latest = isBehind(base) ? page.base : base;
  adopt(versionOf(latest.source, latest));
  say("The draft is discarded. Undo brings it back.");
}

/** Brings in what has been deployed since the draft began. Gives the line of the first conflict, or 0. */
export function rebase(theirs: Base): number {
  const { doc, base } = useDraft.getState();
  const { text, conflicts } = merge(
    withPlainLineEnds(base.source),
    doc.text,
    withPlainLineEnds(theirs.source),
  );
  adopt(versionOf(text, theirs));
  return conflicts && text.split("\n").findIndex((line) => line.startsWith("<<<<<<<")) + 1;
}

/** A draft that began `from` there has become this deployment. The steps that led to it can still be undone. */
export function settle(from: Base, deployed: Base): void {
  const settled = ({ doc, base }: Version): Version => ({
    doc,
    base: base.seq === from.seq ? deployed : base,
  });
  useDraft.setState((draft) => ({
    ...settled(draft),
    past: draft.past.map(settled),
    future: draft.future.map(settled),
    typist: null,
    reason: "",
  }));
}
