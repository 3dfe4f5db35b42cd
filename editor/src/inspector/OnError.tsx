import { type ReactNode, useContext, useId, useRef } from "react";
import { isUnwired } from "../canvas/elements";
import { type Doc, type Path, set, setSource } from "../document";
import { lossOfDirective } from "../draft/commands";
import { edit } from "../draft/store";
import { Field } from "../fields/Field";
import { FormContext, shown, useValue } from "../fields/form";
import { ProblemsOf, Within } from "../fields/parts";
import { isMapping, keysOf } from "../fields/schema";
import { say, show } from "../frame/view";
import { page } from "../page";
import type { ExplainedNode } from "../server";

export function OnError({ path, node }: { path: Path; node: ExplainedNode }): ReactNode {
  const group = useId();
  const { doc } = useContext(FormContext);
  const [stated, write] = useValue(path);
  const directive = shown(doc.get([...path, "directive"]) ?? stated ?? node.defaultOnError);
  const longForm = (before: Doc): Doc =>
    isMapping(before.get(path)) ? before : set(before, path, { directive });
  const field = (key: string, label: string): ReactNode => (
    <Field path={[...path, key]} label={label} schema={keysOf("OnErrorShape")[key] ?? {}} />
  );

  // The arrow keys choose each directive that they pass, so one that is chosen again has its settings again.
  const left = useRef(new Map<string, string | undefined>()).current;
  function choose(name: string): void {
    const loss = lossOfDirective(doc, path);
    left.set(directive, loss ? doc.source(path) : undefined);
    const source = left.get(name);
    if (source) edit((before) => setSource(before, path, source));
    else write(name === node.defaultOnError ? undefined : name);
    if (loss) say(`The directive is no longer ${directive}. ${loss}`);
  }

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
            onChange={() => choose(name)}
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
