import type { ReactNode } from "react";

/** Text in which `this` is code. */
export function Prose({ children }: { children: string }): ReactNode {
  // biome-ignore lint/suspicious/noArrayIndexKey: the pieces have no other identity
  return children.split("`").map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece));
}
