/** A value that is typed: text, a number, or any data in YAML. */

import { type ReactNode, useContext, useId, useState } from "react";
import { type Doc, remove, set, setSource } from "../document";
import { attempt, stopTyping, useDraft } from "../draft/store";
import { TextBox } from "../text/TextBox";
import { type FieldProps, FormContext, shown, useValue } from "./form";
import { Previews } from "./Previews";
import { Row } from "./parts";
import { choicesOf } from "./schema";

const NUMBER = /^\s*-?(0|[1-9]\d*)(\.\d+)?\s*$/;

export function Typed(props: FieldProps & { kind: "text" | "number" | "data" }): ReactNode {
  const { path, schema, kind, stays } = props;
  const id = useId();
  const { doc, prepare, expressions } = useContext(FormContext);
  const [value, write] = useValue(path);
  const typist = JSON.stringify(path);
  const typing = useDraft((draft) => draft.typist === typist);
  const [refusal, setRefusal] = useState<{ doc: Doc; words: string } | null>(null);
  const refused = refusal && refusal.doc.source(path) === doc.source(path) ? refusal.words : null;

  const isText = typeof value === "string";
  const [prefersYaml, setPrefersYaml] = useState(
    (!isText || value === "") && !schema.anyOf?.some((each) => each.type === "string"),
  );
  const asYaml = kind === "data" && (prefersYaml || (value !== undefined && !isText));
  const isPlain = isText && (!asYaml || value === "" || value.startsWith("${{"));
  const text = isPlain ? value : (doc.source(path) ?? "");

  function written(before: Doc, typed: string): Doc {
    if (!typed || (asYaml && !typed.trim())) return stays ? set(before, path, "") : remove(before, path);
    const choice = choicesOf(schema)?.find((each) => shown(each) === typed);
    if (choice !== undefined) return set(prepare(before), path, choice);
    const isSource = asYaml ? !typed.startsWith("${{") : kind === "number" && NUMBER.test(typed);
    return (isSource ? setSource : set)(prepare(before), path, typed);
  }

  function onType(typed: string): void {
    setPrefersYaml(asYaml);
    const words = attempt((before) => written(before, typed), typist);
    setRefusal(words ? { doc: useDraft.getState().doc, words } : null);
  }

  function revert(): void {
    stopTyping();
    setRefusal(null);
  }

  /** What stands in the field is read the other way, so switching twice changes nothing. */
  function switchForm(): void {
    if (asYaml && value !== undefined && !isText) write(text);
    if (!asYaml && isText && !value.startsWith("${{")) {
      attempt((before) => {
        const reread = setSource(before, path, value);
        return typeof (reread.get(path) ?? "") === "string" ? before : reread;
      });
    }
    setPrefersYaml(!asYaml);
  }

  const fallback = schema.default ?? "";
  const switcher = kind === "data" && (
    <button type="button" className="switch" title="Read this field as text, or as YAML" onClick={switchForm}>
      {asYaml ? "as YAML" : "as text"}
    </button>
  );
  return (
    <Row {...props} id={id}>
      <TextBox
        path={path}
        labelledBy={id}
        text={typing || refused ? null : text}
        hint={fallback === "" ? "" : `${shown(fallback)} (default)`}
        lines={asYaml}
        onType={onType}
        revert={refused ? revert : undefined}
      />
      {switcher}
      {refused && <p className="problem bad">Not in the file yet. {refused}</p>}
      {expressions && <Previews path={path} value={value} />}
    </Row>
  );
}
