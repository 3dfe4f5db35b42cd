/** What the server knows of an expression's place. Answers are kept until the draft is read again. */

import type { Path } from "../document";
import { useView } from "../frame/view";
import { page, type Word } from "../page";
import { ask, type Preview } from "../server";
import { useExplained } from "./explaining";

const answers = new Map<string, Promise<unknown>>();
let turn: Promise<unknown> = Promise.resolve();

useExplained.subscribe((now, before) => {
  if (now.readText !== before.readText) answers.clear();
});

function remembered<Answer>(address: string, fields: Record<string, string>): Promise<Answer | Error> {
  const key = JSON.stringify([address, fields]);
  if (!answers.has(key)) {
    const asked = ask<Answer>(address, { ...fields, text: useExplained.getState().readText });
    answers.set(key, asked);
    void asked.then((answer) => answer instanceof Error && answers.delete(key));
  }
  return answers.get(key) as Promise<Answer | Error>;
}

export async function namesAt(path: Path): Promise<Word[]> {
  const answer = await remembered<Word[]>("/editor/names", { path: JSON.stringify(path) });
  return answer instanceof Error ? [] : answer;
}

/** Null with no run to show it on, or if it is no longer `wanted` by its turn. Each may replay a run. */
export function previewOf(path: Path, expression: string, wanted = () => true): Promise<Preview | null> {
  const next = turn.then(async (): Promise<Preview | null> => {
    const { run } = useView.getState();
    if (!page.isOperator || !run || !wanted()) return null;
    const record = run === page.failure?.run ? page.failure.record : "";
    const fields = { path: JSON.stringify(path), expression, run, record };
    const answer = await remembered<Preview>("/editor/preview", fields);
    if (!(answer instanceof Error)) return answer;
    return { state: "unknown", message: answer.message, json: null, whole: true, keys: [], where: null };
  });
  turn = next;
  return next;
}
