import type { ReactNode } from "react";
import * as commands from "../draft/commands";
import { redo, undo, useDraft } from "../draft/store";
import { focusOn, useView } from "../frame/view";

/** The keys then go on at the node that it has selected. */
const fromBoard = (act: () => void) => (): void => {
  focusOn("board");
  act();
};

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
      {tool("Duplicate", "d", fromBoard(commands.duplicate), onNode)}
      {tool("Delete", "Delete", fromBoard(commands.deleteSelected), onNode || onEdge)}
      <span className="actions">
        {tool("Undo", "Ctrl+Z", undo, mayUndo)}
        {tool("Redo", "Ctrl+Shift+Z", redo, mayRedo)}
        {tool("Whole graph", "0", showAll)}
      </span>
    </header>
  );
}
