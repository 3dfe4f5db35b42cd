/** Trying, reviewing, deploying and resuming. The server renders each, and this posts the draft with its forms. */

import { type MouseEvent, type ReactNode, type SubmitEvent, useEffect, useRef, useState } from "react";
import { useStorage } from "../draft/storage";
import { fileOf, rebase, settle, useDraft } from "../draft/store";
import { page } from "../page";
import { call } from "../server";
import { Dialog } from "./Dialog";
import { say, show } from "./view";

export function Review({ path }: { path: string }): ReactNode {
  const part = useRef<HTMLDivElement>(null);
  const [busy, setBusy] = useState(true);
  const [trouble, setTrouble] = useState("");

  async function load(address: string, fields: Record<string, string> = {}): Promise<void> {
    setBusy(true);
    const answer = await posted(address, fields);
    setBusy(false);
    setTrouble(typeof answer === "string" ? answer : "");
    if (typeof answer === "string" || !part.current) return;
    part.current.replaceChildren(answer);
    part.current.focus();
    part.current.parentElement?.scrollTo(0, 0);
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: `load` reads nothing that a render changes
  useEffect(() => void load(path), [path]);

  function onSubmit(event: SubmitEvent): void {
    const form = event.target as HTMLFormElement;
    if (!form.hasAttribute("data-call")) return;
    event.preventDefault();
    event.stopPropagation();
    const { submitter } = event.nativeEvent;
    const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? path;
    if (!busy)
      void load(address, Object.fromEntries(new FormData(form, submitter)) as Record<string, string>);
  }

  function onClick({ target }: MouseEvent): void {
    const theirs = (target as Element).closest<HTMLElement>("[data-rebase]")?.dataset.rebase;
    if (!theirs) return;
    const conflicts = rebase({ ...useDraft.getState().base, ...JSON.parse(theirs) });
    show(null);
    say(
      conflicts
        ? "You both changed the same lines. Choose between the marks in the file."
        : "Your draft has their changes now.",
    );
  }

  return (
    <Dialog label="Review" className="review">
      {trouble && (
        <p className="notice slim bad" role="alert">
          {trouble}
        </p>
      )}
      {/* biome-ignore lint/a11y: it only hears the events of the controls inside it */}
      <div
        ref={part}
        tabIndex={-1}
        aria-busy={busy}
        onSubmit={onSubmit}
        onClick={onClick}
        onInput={keepReason}
      />
      {busy && <progress aria-label="Working" />}
    </Dialog>
  );
}

function keepReason({ target }: { target: EventTarget }): void {
  const field = target as HTMLInputElement;
  if (field.name === "reason" && field.form?.hasAttribute("data-call"))
    useDraft.setState({ reason: field.value });
}

/** The part to show, or what went wrong. A deployment is taken in even if the dialog has been closed. */
async function posted(address: string, fields: Record<string, string>): Promise<DocumentFragment | string> {
  const draft = useDraft.getState();
  const { workflow, revision, seq } = draft.base;
  const text = fileOf(draft);
  const given = { ...page.about, text, workflow, base: revision, seq: String(seq), reason: draft.reason };
  const response = await call(address, { ...given, ...fields });
  const html = await response?.text().catch(() => undefined);
  if (html === undefined) return "The server did not answer, or your session has ended. Your draft is kept.";
  const part = document.createRange().createContextualFragment(html);
  localizeTimes(part);
  const deployed = part.querySelector<HTMLElement>("[data-deployed]")?.dataset.deployed;
  if (deployed) {
    settle({ ...JSON.parse(deployed), source: text });
    useStorage.setState({ restored: false });
    history.replaceState(null, "", `/workflows/${useDraft.getState().base.workflow}/edit${location.search}`);
  }
  return part;
}

/** From the console's `times.js`. */
declare function localizeTimes(within: ParentNode): void;
