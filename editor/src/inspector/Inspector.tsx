import type { KeyboardEvent, ReactNode } from "react";
import { useDeferredValue } from "react";
import { useDraft } from "../draft/store";
import { useLastingKeys } from "../fields/names";
import { Within } from "../fields/parts";
import { focusOn, useView } from "../frame/view";
import { page } from "../page";
import { TYPIST } from "../text/YamlView";
import { keepFocus } from "./focus";
import { NodeForm } from "./NodeForm";
import { WorkflowForm } from "./WorkflowForm";

export function Inspector(): ReactNode {
  // Typing in the file does not wait for the form to follow.
  const latest = useDraft((draft) => draft.doc);
  const earlier = useDeferredValue(latest);
  const doc = useDraft((draft) => draft.typist === TYPIST) ? earlier : latest;
  const id = useView((view) => view.node);
  const path = id === null ? undefined : doc.nodePath(id);
  const keys = useLastingKeys(doc.nodeIds);
  return (
    <section className="card inspector" aria-label="Inspector" onKeyDown={onKeyDown} ref={keepFocus}>
      <RunChoice />
      <div id="editor-inspector" tabIndex={-1} key={id === null ? undefined : keys.get(id)}>
        <Within doc={doc} root={page.schema}>
          {!doc.readable ? (
            <p className="padded muted">The file cannot be read. Mend the line that is marked, or undo.</p>
          ) : id !== null && path ? (
            <NodeForm id={id} path={path} />
          ) : (
            <WorkflowForm />
          )}
        </Within>
      </div>
    </section>
  );
}

function onKeyDown(event: KeyboardEvent): void {
  if (event.key === "Escape" && !event.defaultPrevented) focusOn("board");
  // A word that misses its field is not for the console's shortcuts, where "go" leaves the page.
  if (/^[a-z]$/.test(event.key)) event.stopPropagation();
}

function RunChoice(): ReactNode {
  const run = useView((view) => view.run);
  if (!page.isOperator || !page.runs.length) return null;
  return (
    <header>
      <label htmlFor="editor-run" className="meta">
        Values from
      </label>
      <select id="editor-run" value={run} onChange={({ target }) => useView.setState({ run: target.value })}>
        {page.runs.map(({ id, words }) => (
          <option key={id} value={id}>
            {words}
          </option>
        ))}
        <option value="">No run</option>
      </select>
    </header>
  );
}
