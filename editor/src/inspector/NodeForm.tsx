import { type ReactNode, useRef } from "react";
import { type Path, renameNode } from "../document";
import { disconnect } from "../draft/commands";
import { nodeNamed, useExplained } from "../draft/explaining";
import { attempt } from "../draft/store";
import { Field } from "../fields/Field";
import { NameInput } from "../fields/NameInput";
import { ProblemList, Within } from "../fields/parts";
import { keysOf } from "../fields/schema";
import { focusOn } from "../frame/view";
import { page } from "../page";
import type { ExplainedNode, Problem } from "../server";
import { OnError } from "./OnError";
import { Execution, InlineStep, Options, TypeChoice } from "./steps";

export function NodeForm({ id, path }: { id: string; path: Path }): ReactNode {
  // Until the server has read a new id, the node is what it was under the old one.
  const known = useRef<ExplainedNode>(undefined);
  known.current = useExplained(({ graph }) => nodeNamed(graph, id)) ?? known.current;
  const node = known.current;
  const keys = keysOf("NodeShape");
  const field = (key: string, label: string): ReactNode => (
    <Field path={[...path, key]} label={label} schema={keys[key] ?? {}} />
  );
  const hasNoField = ({ node, path: [list, , key = "id"] }: Problem): boolean =>
    node === id && (list !== "nodes" || !(key in keys) || key === "id" || key === "nodeVersion");

  const rename = (to: string): string | null => attempt((doc) => renameNode(doc, id, to));

  return (
    <>
      <div className="part">
        <div className="pair">
          <NameInput id="editor-name" label="Node id" name={id} rename={rename} />
          <TypeChoice path={path} label="Node type" />
        </div>
        {page.failure?.node === id && (
          <div className="notice slim handled" id="editor-failure">
            <p>
              <a href={`/runs/${page.failure.run}`}>It failed here</a>: {page.failure.words}
            </p>
          </div>
        )}
        <ProblemList only={hasNoField} />
      </div>
      <section className="part" aria-label="Options">
        <div className="label">
          <h2>Options</h2>
          <button type="button" className="switch" onClick={() => focusOn("execution")}>
            To the execution settings ↓
          </button>
        </div>
        <Options path={path} />
        {node?.isLoop && <Within expressions>{field("label", "Label of a bundle")}</Within>}
      </section>
      {node && (
        <section className="part" aria-label="Execution settings" id="editor-execution" tabIndex={-1}>
          <h2>Execution settings</h2>
          <Execution path={path} node={node} phase="">
            <OnError path={[...path, "onError"]} node={node} />
          </Execution>
          <InlineStep path={path} node={node} phase="undo" />
          <InlineStep path={path} node={node} phase="confirm" />
          {field("onOutage", "On outage")}
          {field("rateLimit", "Rate limit")}
        </section>
      )}
      <Edges id={node?.id ?? id} />
      <div className="part">{field("description", "Description")}</div>
    </>
  );
}

function Edges({ id }: { id: string }): ReactNode {
  const wires = useExplained(({ graph }) => graph.wires).filter(({ from, to }) => from === id || to === id);
  return (
    <section className="part" aria-label="Edges">
      <h2>Edges</h2>
      {wires.map(({ from, port, to }) => {
        const words = `${from}${port === "out" ? "" : ` (${port})`} → ${to}`;
        return (
          <p className="edge" key={words}>
            <span className="one-line">{words}</span>
            <button
              type="button"
              className="bare small"
              aria-label={`Remove ${words}`}
              onClick={() => disconnect({ from, port, to })}
            >
              ×
            </button>
          </p>
        );
      })}
      {!wires.some(({ to }) => to === id) && (
        <p className="meta">No edge leads here, so each run begins at it.</p>
      )}
    </section>
  );
}
