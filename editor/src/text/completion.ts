/** Completes an expression: the names in scope, their fields on the chosen run, and filters and tests. */

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import type { Path } from "../document";
import { namesAt, previewOf } from "../draft/expressions";
import { page, type Word } from "../page";

const CHAIN = /(?:[A-Za-z_]\w*(?:\.\w*|\[(?:'[^']*'|"[^"]*"|\d+)\])*)?$/;

const offered = ({ name, detail }: Word): Completion => ({ label: name, detail });

export async function completions(context: CompletionContext, path: Path): Promise<CompletionResult | null> {
  const before = context.state.sliceDoc(Math.max(0, context.pos - 2000), context.pos);
  const opened = before.lastIndexOf("${{");
  const typed = before.slice(opened + 3);
  const inQuotes = /['"]/.test(typed.replace(/'[^']*'|"[^"]*"/g, ""));
  if (opened < 0 || typed.includes("}}") || inQuotes) return null;

  const chain = CHAIN.exec(typed)?.[0] ?? "";
  const lead = typed.slice(0, typed.length - chain.length);
  const found = (words: Word[]) => ({ from: context.pos - chain.length, options: words.map(offered) });
  if (/\|\s*$/.test(lead)) return found(page.vocabulary.filters);
  if (/\bis\s+(not\s+)?$/.test(lead)) return found(page.vocabulary.tests);
  if (!chain && lead.trim() && !context.explicit) return null;

  const names = await namesAt(path);
  const parent = chain.slice(0, Math.max(0, chain.lastIndexOf(".")));
  if (!parent) return found(names);
  const value = names.length ? await previewOf(path, `\${{ ${parent} }}`) : null;
  const fields = (value?.keys ?? []).map((key) => ({ name: fieldOf(parent, key), detail: "" }));
  const below = names.filter(({ name }) => name.startsWith(`${parent}.`) || name.startsWith(`${parent}[`));
  const options = [...new Map([...fields, ...below].map((each) => [each.name, each])).values()];
  // What is typed has a dot where a name in brackets has none, so each is matched by its key alone.
  return {
    from: context.pos - chain.length,
    options: options.map((each) => ({
      ...offered(each),
      label: `${parent}.${each.name.slice(parent.length).replace(/^\.|^\['|'\]$/g, "")}`,
      displayLabel: each.name,
      apply: each.name,
    })),
  };
}

function fieldOf(parent: string, key: string): string {
  if (/^[A-Za-z_]\w*$/.test(key)) return `${parent}.${key}`;
  return `${parent}['${JSON.stringify(key).slice(1, -1).replaceAll("'", "\\'")}']`;
}
