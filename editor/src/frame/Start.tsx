import type { ReactNode } from "react";
import { adopt, isChanged, useDraft, versionOf } from "../draft/store";
import { page } from "../page";
import { Prose } from "./Prose";
import { say } from "./view";

const EMPTY = {
  name: "An empty workflow",
  summary: "Add the first node from the catalog, or paste a file.",
  text: "name: new-workflow\nnodes: []\n",
};

function begin(text: string): void {
  if (isChanged(useDraft.getState())) say("This replaces your draft. Undo brings it back.");
  adopt(versionOf(text, page.base));
}

export function Start(): ReactNode {
  return (
    <>
      <header className="heading">
        <h1>New workflow</h1>
      </header>
      <ul className="starts">
        {[EMPTY, ...page.examples].map(({ name, summary, text }) => (
          <li key={name}>
            <button type="button" className="card" onClick={() => begin(text)}>
              <b>{name}</b>
              <span className="meta">
                <Prose>{summary}</Prose>
              </span>
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}
