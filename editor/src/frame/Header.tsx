import type { ReactNode } from "react";
import { discard, fileOf, isChanged, useDraft } from "../draft/store";
import { page } from "../page";
import { show } from "./view";

export function Header({ startAgain }: { startAgain: () => void }): ReactNode {
  const base = useDraft((draft) => draft.base);
  const changed = useDraft(isChanged);
  return (
    <header className="heading">
      <h1>
        {base.workflow ? <a href={`/workflows/${base.workflow}`}>{base.workflow}</a> : "New workflow"}
        <span className={changed ? "tag warn" : "tag"} id="editor-state">
          {changed ? "draft" : "no changes"}
        </span>
        {base.revision && (
          <span className="meta">
            from revision&nbsp;<code>{base.revision.slice(0, 8)}</code>
          </span>
        )}
      </h1>
      <div className="actions">
        {base.workflow ? (
          <button type="button" className="bare" disabled={!changed} onClick={discard}>
            Discard
          </button>
        ) : (
          <button type="button" className="bare" onClick={startAgain}>
            Start again
          </button>
        )}
        <button type="button" className="bare" onClick={download}>
          Download
        </button>
        <button type="button" className="bare" disabled={!changed} onClick={() => show({ kind: "link" })}>
          Share
        </button>
        {page.isOperator && base.workflow && (
          <button type="button" onClick={() => show({ kind: "review", path: "/editor/try" })}>
            Try it on past runs
          </button>
        )}
        <button
          type="button"
          className="primary"
          onClick={() => show({ kind: "review", path: "/editor/review" })}
        >
          {page.isOperator ? "Review and deploy" : "Review the changes"}
        </button>
      </div>
    </header>
  );
}

function download(): void {
  const draft = useDraft.getState();
  const name = String(draft.doc.get(["name"]) ?? "") || draft.base.workflow || "workflow";
  const link = document.createElement("a");
  link.download = `${name}.${draft.doc.text.trimStart().startsWith("{") ? "json" : "yaml"}`;
  link.href = URL.createObjectURL(new Blob([fileOf(draft)], { type: "application/octet-stream" }));
  link.click();
  URL.revokeObjectURL(link.href);
}
