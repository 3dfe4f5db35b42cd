/** What the page comes with. `web/console/pages/editor.py` writes it. */

import type { Schema } from "./fields/schema";

/** The deployment that a draft began from. */
export interface Base {
  workflow: string;
  revision: string;
  seq: number;
  source: string;
}

export interface NodeType {
  slug: string;
  summary: string;
  aliasOf: string | null;
  plain: boolean;
  schema: Schema;
}

export interface Word {
  name: string;
  detail: string;
}

interface Page {
  user: string;
  csrf: string;
  nonce: string;
  isOperator: boolean;
  base: Base;
  /** What the editor was opened to fix: any of `node`, `run`, `record` and `cause`. */
  about: Record<string, string>;
  failure: { run: string; record: string; node: string | null; words: string } | null;
  runs: { id: string; words: string }[];
  connections: string[];
  catalog: NodeType[];
  schema: Schema;
  vocabulary: { directives: Record<string, string>; filters: Word[]; tests: Word[] };
  examples: { name: string; summary: string; text: string }[];
}

export const root = document.getElementById("editor") as HTMLElement;
export const page: Page = JSON.parse(document.getElementById("editor-data")?.textContent ?? "");
