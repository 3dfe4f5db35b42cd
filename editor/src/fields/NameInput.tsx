import { type ReactNode, useState } from "react";

interface Props {
  id?: string;
  label: string;
  name: string;
  hint?: string;
  /** Gives the reason if it refuses. */
  rename: (to: string) => string | null;
}

/** A name takes effect with Enter or on leaving the field, since half of one might be another's. */
export function NameInput({ id, label, name, hint, rename }: Props): ReactNode {
  const [typed, setTyped] = useState<string | null>(null);
  const [refusal, setRefusal] = useState<string | null>(null);

  function finish(to: string): void {
    const refused = to && to !== name ? rename(to) : null;
    setRefusal(refused);
    if (!refused) setTyped(null);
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
        onBlur={({ target }) => finish(target.value.trim())}
        onKeyDown={({ key, currentTarget }) => {
          if (key === "Escape") currentTarget.value = name;
          if (key === "Enter" || key === "Escape") finish(currentTarget.value.trim());
        }}
      />
      {refusal && (
        <p className="problem bad" role="alert">
          {refusal}
        </p>
      )}
    </div>
  );
}
