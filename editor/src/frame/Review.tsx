/** Trying, reviewing, deploying and resuming. The server renders each, and this posts the draft with its forms. */

import { type MouseEvent, type ReactNode, type SubmitEvent, useEffect, useRef, useState } from "react";
import { fileOf, rebase, settle, useDraft } from "../draft/store";
import { page } from "../page";
import { call, useContact } from "../server";
import { Dialog } from "./Dialog";
import { giveInPlace } from "./orders";
import { say, show, useView } from "./view";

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
  useEffect(closeOnChange, []);

  function onSubmit(event: SubmitEvent): void {
    const form = event.target as HTMLFormElement;
    event.preventDefault();
    event.stopPropagation();
    const { submitter } = event.nativeEvent;
    const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? path;
    const fields = Object.fromEntries(new FormData(form, submitter)) as Record<string, string>;
    if (!form.hasAttribute("data-call")) void giveInPlace(form);
    else if (!busy) void load(address, fields);
  }

  function onClick({ target }: MouseEvent): void {
    const theirs = (target as Element).closest<HTMLElement>("[data-rebase]")?.dataset.rebase;
    if (!theirs) return;
    const line = rebase({ ...useDraft.getState().base, ...JSON.parse(theirs) });
    show(null);
    if (line) useView.setState({ goal: { line } });
    say(
      line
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

/** Or Deploy would send another text than the diff beside it shows. */
function closeOnChange(): () => void {
  return useDraft.subscribe(({ doc }, before) => {
    if (doc.text === before.doc.text) return;
    show(null);
    say("The draft has changed, so its review is closed.");
  });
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
  if (html === undefined) return silenceAt(address);
  const part = document.createRange().createContextualFragment(html);
  localizeTimes(part);
  const deployed = part.querySelector<HTMLElement>("[data-deployed]")?.dataset.deployed;
  if (deployed) settle(draft.base, { ...JSON.parse(deployed), source: text });
  return part;
}

function silenceAt(address: string): string {
  if (useContact.getState() === "signed-out") return "Your session has ended. Close this, and sign in again.";
  return address === "/editor/deploy"
    ? "The server did not answer, so the draft may have been deployed. It is safe to press Deploy again."
    : "The server did not answer.";
}

/** From the console's `times.js`. */
declare function localizeTimes(within: ParentNode): void;
