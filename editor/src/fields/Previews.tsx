/** What the expressions in a field come to on the chosen past run. */

import { type ReactNode, useEffect, useState } from "react";
import type { Path, Value } from "../document";
import { useExplained } from "../draft/explaining";
import { previewOf } from "../draft/expressions";
import { useDraft } from "../draft/store";
import { useView } from "../frame/view";
import { page } from "../page";
import type { Preview } from "../server";

const MOST_SHOWN = 20;

function expressionsIn(value: Value | undefined, keys: Path = []): [Path, string][] {
  if (typeof value === "string") return value.includes("${{") ? [[keys, value]] : [];
  const parts = Array.isArray(value) ? [...value.entries()] : Object.entries(value ?? {});
  return parts.flatMap(([key, part]) => expressionsIn(part, [...keys, key]));
}

export function Previews({ path, value }: { path: Path; value: Value | undefined }): ReactNode {
  return expressionsIn(value)
    .slice(0, MOST_SHOWN)
    .map(([keys, expression]) => (
      <Shown
        key={JSON.stringify(keys)}
        place={JSON.stringify([...path, ...keys])}
        name={keys.join(".")}
        expression={expression}
      />
    ));
}

function Shown({ place, name, expression }: { place: string; name: string; expression: string }): ReactNode {
  const run = useView((view) => view.run);
  const read = useExplained((explained) => explained.readText);
  const settled = useDraft(({ doc }) => doc.text === read);
  const question = JSON.stringify([place, expression, run]);
  const [answer, setAnswer] = useState<{ question: string; read: string; preview: Preview | null }>();

  useEffect(() => {
    let wanted = settled;
    void previewOf(JSON.parse(place), expression, () => wanted).then(
      (preview) => wanted && setAnswer({ question, read, preview }),
    );
    return () => {
      wanted = false;
    };
  }, [place, expression, question, read, settled]);

  if (!page.isOperator || !run) return null;
  const { state, json, whole, message, where } = answer?.preview ?? { state: "unknown", message: "…" };
  const outdated = !settled || answer?.question !== question || answer.read !== read;
  return (
    <output className={`preview ${state}`} aria-busy={outdated} title={where ?? undefined}>
      <span className="muted">{name && `${name} `}=</span>{" "}
      {state === "value" ? `${json}${whole ? "" : " …"}` : message}
    </output>
  );
}
