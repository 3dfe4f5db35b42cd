import { ReactFlowProvider } from "@xyflow/react";
import { type ReactNode, useEffect, useState } from "react";
import { Canvas } from "../canvas/Canvas";
import { Catalog, Targets } from "../canvas/choices";
import { redo, undo, useDraft } from "../draft/store";
import { Inspector } from "../inspector/Inspector";
import { page } from "../page";
import { YamlView } from "../text/YamlView";
import { Header } from "./Header";
import { LinkDialog } from "./LinkDialog";
import { Notices } from "./Notices";
import { Problems } from "./Problems";
import { Review } from "./Review";
import { Start } from "./Start";
import { useView } from "./view";

export function Editor(): ReactNode {
  const [starting, setStarting] = useState(() => !useDraft.getState().doc.text && !page.base.workflow);
  useEffect(() => useDraft.subscribe(() => setStarting(false)), []);
  useEffect(() => {
    addEventListener("keydown", onHistoryKey, true);
    return () => removeEventListener("keydown", onHistoryKey, true);
  }, []);
  return (
    <>
      {starting ? <Start /> : <Desk startAgain={() => setStarting(true)} />}
      <Dialogs />
      <Message />
    </>
  );
}

function Desk({ startAgain }: { startAgain: () => void }): ReactNode {
  return (
    <>
      <Header startAgain={startAgain} />
      <Notices />
      <div className="desk">
        <ReactFlowProvider>
          <Canvas />
        </ReactFlowProvider>
        <Inspector />
        <section className="card file" aria-label="The file">
          <YamlView />
          <Problems />
        </section>
      </div>
    </>
  );
}

function Dialogs(): ReactNode {
  const dialog = useView((view) => view.dialog);
  if (dialog?.kind === "catalog") return <Catalog after={dialog.after} />;
  if (dialog?.kind === "connect") return <Targets from={dialog.from} port={dialog.port} />;
  if (dialog?.kind === "review") return <Review path={dialog.path} />;
  return dialog && <LinkDialog />;
}

function Message(): ReactNode {
  const message = useView((view) => view.message);
  return (
    <div role="status" className="said">
      {message && (
        <p className="toast" key={message.serial}>
          {message.words}
        </p>
      )}
    </div>
  );
}

/** There is one history, wherever the focus is. Only what is not yet in the draft keeps the browser's own. */
function onHistoryKey(event: KeyboardEvent): void {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || event.altKey || (key !== "z" && key !== "y")) return;
  if ((event.target as Element).closest("dialog, [data-unsent]")) return;
  event.preventDefault();
  (key === "y" || event.shiftKey ? redo : undo)();
}
