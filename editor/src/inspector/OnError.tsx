import { type ReactNode, useContext, useId } from "react";
import { isUnwired } from "../canvas/elements";
import { type Doc, type Path, set } from "../document";
import { Field } from "../fields/Field";
import { FormContext, useValue } from "../fields/form";
import { ProblemsOf, Within } from "../fields/parts";
import { isMapping, keysOf } from "../fields/schema";
import { show } from "../frame/view";
import { page } from "../page";
import type { ExplainedNode } from "../server";

export function OnError({ path, node }: { path: Path; node: ExplainedNode }): ReactNode {
  const group = useId();
  const { doc } = useContext(FormContext);
  const [stated, write] = useValue(path);
  const directive = String(doc.get([...path, "directive"]) ?? stated ?? node.defaultOnError);
  const longForm = (before: Doc): Doc =>
    isMapping(before.get(path)) ? before : set(before, path, { directive });
  const field = (key: string, label: string): ReactNode => (
    <Field path={[...path, key]} label={label} schema={keysOf("OnErrorShape")[key] ?? {}} />
  );
  // `rollback` is another word for `fail`.
  const offered = Object.entries(page.vocabulary.directives).filter(
    ([name]) => name !== "rollback" || name === directive,
  );
  return (
    <fieldset className="row" data-key="onError">
      <legend className="label">On error, once the attempts are used up</legend>
      {offered.map(([name, words]) => (
        <label className="check directive" key={name}>
          <input
            type="radio"
            name={group}
            value={name}
            checked={name === directive}
            onChange={() => write(name === node.defaultOnError ? undefined : name)}
          />
          <code>{name}</code>
          <span className="meta">
            {words}
            {name === node.defaultOnError && " (default)"}
          </span>
        </label>
      ))}
      {isUnwired(node) ? (
        <div className="notice slim warn" id="editor-unwired">
          <p>The error port is not wired, so a failure here is swallowed.</p>
          <button
            type="button"
            className="small"
            onClick={() => show({ kind: "connect", from: node.id, port: "error" })}
          >
            Wire it
          </button>
        </div>
      ) : (
        <ProblemsOf path={path} />
      )}
      <Within prepare={longForm}>
        {directive === "resume" && <Within expressions>{field("output", "Substitute output")}</Within>}
        {directive === "break" && field("autoComplete", "Resume on a timer")}
      </Within>
    </fieldset>
  );
}
