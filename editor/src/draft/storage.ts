/** Keeps the draft in the browser, for each user and workflow. Tabs with the same draft follow each other. */

import { create } from "zustand";
import { say } from "../frame/view";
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
const tabs = new BroadcastChannel("drafts");
let following = false;

export function keepStored(): void {
  restore();
  useDraft.subscribe(({ doc, base, reason }, before) => {
    if (doc === before.doc && base === before.base && reason === before.reason) return;
    if (!isChanged({ doc, base })) useStorage.setState({ restored: false });
    if (!following) store(keyOf(before.base));
    if (base.workflow !== before.base.workflow) moveTo(base.workflow);
  });
  tabs.onmessage = ({ data }) => follow(data.key, data.stored);
  addEventListener("beforeunload", (event) => {
    if (useStorage.getState().failed) event.preventDefault();
  });
}

/** Takes up the stored draft, unless it has been deployed since. */
function restore(): void {
  const current = useDraft.getState().base;
  try {
    const found = localStorage.getItem(keyOf(current));
    if (found === null) return;
    const { text, base, reason }: Stored = JSON.parse(found);
    const version = versionOf(text, base);
    if (isChanged(version) && isChanged(versionOf(text, current))) {
      useDraft.setState({ ...version, reason });
      useStorage.setState({ restored: true });
    } else localStorage.removeItem(keyOf(current));
  } catch {
    say("This browser's storage cannot be read, so no earlier draft is shown.");
  }
}

/** `key` is where the draft was until now. */
function store(key: string): void {
  const draft = useDraft.getState();
  const stored: Stored = { text: draft.doc.text, base: draft.base, reason: draft.reason };
  try {
    if (isChanged(draft)) localStorage.setItem(keyOf(draft.base), JSON.stringify(stored));
    if (!isChanged(draft) || key !== keyOf(draft.base)) localStorage.removeItem(key);
    tabs.postMessage({ key, stored });
    useStorage.setState({ failed: false });
  } catch {
    useStorage.setState({ failed: isChanged(draft) });
  }
}

function follow(key: string, { text, base, reason }: Stored): void {
  if (key !== keyOf(useDraft.getState().base)) return;
  following = true;
  adopt(versionOf(text, base), "another tab");
  useDraft.setState({ reason });
  following = false;
}

/** The draft has been deployed under a new name, and the page is now that workflow's editor. */
function moveTo(workflow: string): void {
  history.replaceState(null, "", `/workflows/${workflow}/edit${location.search}`);
  useDraft.setState(({ past }) => ({ past: past.filter(({ base }) => base.workflow === workflow) }));
  if (!isChanged(useDraft.getState())) restore();
}
