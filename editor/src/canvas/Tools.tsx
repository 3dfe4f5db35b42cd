import type { ReactNode } from "react";
import * as commands from "../draft/commands";
import { redo, undo, useDraft } from "../draft/store";
import { useView } from "../frame/view";

export function Tools({ showAll }: { showAll: () => void }): ReactNode {
  const onNode = useView((view) => view.node !== null);
  const onEdge = useView((view) => view.edge !== null);
  const mayUndo = useDraft((draft) => draft.past.length > 0);
  const mayRedo = useDraft((draft) => draft.future.length > 0);
  const tool = (words: string, key: string, act: () => void, enabled = true): ReactNode => (
    <button type="button" className="small bare" title={`Key: ${key}`} disabled={!enabled} onClick={act}>
      {words}
    </button>
  );
  return (
    <header>
      <button type="button" className="small" title="Key: a" onClick={commands.offerCatalog}>
        Add a node
      </button>
      {tool("Connect", "c", commands.offerTargets, onNode)}
      {tool("Duplicate", "d", commands.duplicate, onNode)}
      {tool("Delete", "Delete", commands.deleteSelected, onNode || onEdge)}
      <span className="actions">
        {tool("Undo", "Ctrl+Z", undo, mayUndo)}
        {tool("Redo", "Ctrl+Shift+Z", redo, mayRedo)}
        {tool("Whole graph", "0", showAll)}
      </span>
    </header>
  );
}
