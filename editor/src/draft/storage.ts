/** Keeps the draft in the browser, for each user and workflow. Tabs with the same draft follow each other. */

import { create } from "zustand";
import { type Base, page } from "../page";
import { adopt, isChanged, useDraft, versionOf } from "./store";

interface Stored {
  text: string;
  base: Base;
  reason: string;
}

/** `restored` if the page opened on an earlier draft. `failed` while the browser refuses to keep it. */
export const useStorage = create(() => ({ restored: false, failed: false }));

const keyOf = (base: Base): string => `draft:${page.user}:${base.workflow}`;

export function keepStored(): void {
  const found: Stored | null = JSON.parse(localStorage.getItem(keyOf(page.base)) ?? "null");
  if (found && isChanged(versionOf(found.text, page.base))) {
    useDraft.setState({ ...versionOf(found.text, found.base), reason: found.reason });
    useStorage.setState({ restored: true });
  } else localStorage.removeItem(keyOf(page.base));

  let following = false;
  useDraft.subscribe((draft, before) => {
    const { doc, base, reason } = draft;
    if (following || (doc === before.doc && base === before.base && reason === before.reason)) return;
    if (keyOf(before.base) !== keyOf(base)) localStorage.removeItem(keyOf(before.base));
    try {
      if (isChanged(draft))
        localStorage.setItem(keyOf(base), JSON.stringify({ text: doc.text, base, reason }));
      else localStorage.removeItem(keyOf(base));
      useStorage.setState({ failed: false });
    } catch {
      useStorage.setState({ failed: true });
    }
  });

  addEventListener("storage", ({ key, newValue }) => {
    if (key !== keyOf(useDraft.getState().base) || !newValue) return;
    const { text, base, reason }: Stored = JSON.parse(newValue);
    following = true;
    adopt(versionOf(text, base), "another tab");
    useDraft.setState({ reason });
    following = false;
  });
  addEventListener("beforeunload", (event) => {
    if (useStorage.getState().failed) event.preventDefault();
  });
}
