/** Tells a name that has changed from one that is new, whoever changed it: a field, undo or another tab. */

import { useRef } from "react";

/** What `name` is called now: the same, or the new name that has taken its position. */
export function successorOf(name: string, before: string[], now: string[]): string | undefined {
  if (now.includes(name)) return name;
  const heir = now[before.indexOf(name)];
  return heir === undefined || before.includes(heir) ? undefined : heir;
}

let serial = 0;

/** React's key for each name. It outlasts a change of the name, so that the focus does. */
export function useLastingKeys(names: string[]): Map<string, number> {
  const last = useRef({ names, keys: new Map<string, number>() });
  const { names: before, keys: old } = last.current;
  const inherited = new Map([...old].map(([name, key]) => [successorOf(name, before, names), key]));
  last.current = { names, keys: new Map(names.map((name) => [name, inherited.get(name) ?? serial++])) };
  return last.current.keys;
}
