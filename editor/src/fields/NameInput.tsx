import { type KeyboardEvent, type ReactNode, useState } from "react";
import { flushSync } from "react-dom";

interface Props {
  id?: string;
  label: string;
  name: string;
  hint?: string;
  /** Gives the reason if it refuses. */
  rename: (to: string) => string | null;
  /** Where Enter and Tab lead, once a name has been taken. */
  next?: (input: HTMLElement) => HTMLElement | null | undefined;
}

/** A name takes effect with Enter or on leaving the field, since half of one might be another's. */
export function NameInput({ id, label, name, hint, rename, next }: Props): ReactNode {
  const [typed, setTyped] = useState<string | null>(null);
  const [refusal, setRefusal] = useState<string | null>(null);

  /** Whether the name has changed. */
  function finish(to: string | undefined): boolean {
    const isNew = !!to && to !== name;
    const refused = isNew ? rename(to) : null;
    setRefusal(refused);
    if (!refused) setTyped(null);
    return isNew && !refused;
  }

  function onKeyDown(event: KeyboardEvent<HTMLInputElement>): void {
    const { key, shiftKey, currentTarget } = event;
    if (key === "Escape") flushSync(() => finish(undefined));
    if (key !== "Enter" && (key !== "Tab" || shiftKey)) return;
    if (!flushSync(() => finish(typed?.trim())) || !next) return;
    event.preventDefault();
    next(currentTarget)?.focus();
  }

  return (
    <div className="name">
      <input
        type="text"
        id={id}
        aria-label={label}
        aria-invalid={refusal !== null}
        data-unsent={typed === null ? undefined : ""}
        placeholder={hint}
        spellCheck={false}
        autoComplete="off"
        value={typed ?? name}
        onChange={({ target }) => setTyped(target.value)}
        onBlur={() => finish(typed?.trim())}
        onKeyDown={onKeyDown}
      />
      {refusal && (
        <p className="problem bad" role="alert">
          {refusal}
        </p>
      )}
    </div>
  );
}
