import type { ReactNode } from "react";

/** One of the symbols that every page of the console has. */
export function Icon({ name, label }: { name: string; label?: string }): ReactNode {
  return (
    <svg className="icon" role="img" aria-label={label} aria-hidden={!label}>
      <use href={`#i-${name}`} />
    </svg>
  );
}
