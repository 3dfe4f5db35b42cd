/** The forms of a step: a node's own work, or its undo, confirm or reconcile. */

import { type ReactNode, useContext } from "react";
import { type Path, remove, set } from "../document";
import { edit } from "../draft/store";
import { Field, Fields } from "../fields/Field";
import { FormContext, shown } from "../fields/form";
import { ProblemsOf, Within } from "../fields/parts";
import { keysOf, labelOf, resolved, type Schema } from "../fields/schema";
import { Prose } from "../frame/Prose";
import { say } from "../frame/view";
import { page } from "../page";
import type { ExplainedNode } from "../server";

interface Props {
  path: Path;
  node: ExplainedNode;
  /** The keys from the node to the step, with dots between them. */
  phase: string;
}

export function TypeChoice({
  path,
  label,
  inline,
}: {
  path: Path;
  label: string;
  inline?: boolean;
}): ReactNode {
  const { doc } = useContext(FormContext);
  const slug = shown(doc.get([...path, "nodeSlug"]) ?? "");
  const offered = page.catalog
    .filter((each) => !each.aliasOf && (each.plain || !inline))
    .map((each) => each.slug);
  function choose(chosen: string): void {
    if (chosen) edit((before) => set(before, [...path, "nodeSlug"], chosen));
    else if (edit((before) => remove(before, path))) {
      say(`The ${path.at(-1)} step has left the file, with its settings. Undo brings it back.`);
    }
  }
  return (
    <>
      <select aria-label={label} value={slug} onChange={({ target }) => choose(target.value)}>
        {[...new Set([...(inline ? [""] : []), ...offered, slug])].map((each) => (
          <option key={each} value={each}>
            {each || "None"}
          </option>
        ))}
      </select>
      <ProblemsOf path={[...path, "nodeSlug"]} />
    </>
  );
}

export function Options({ path }: { path: Path }): ReactNode {
  const { doc } = useContext(FormContext);
  const type = page.catalog.find((each) => each.slug === doc.get([...path, "nodeSlug"]));
  const root = type?.schema ?? {};
  return (
    <Within root={root} expressions key={type?.slug}>
      <p className="meta">
        <Prose>{type?.summary ?? ""}</Prose>
      </p>
      <Fields path={[...path, "config"]} schema={resolved(root, root)} first={2} />
    </Within>
  );
}

/** `children` come after the attempts, as that is when they apply. */
export function Execution({ path, node, phase, children }: Props & { children?: ReactNode }): ReactNode {
  const { doc } = useContext(FormContext);
  const step = node.steps[phase];
  if (!step) return children;
  const has = (key: string): boolean => doc.get([...path, key]) !== undefined;
  const own = (key: string, label: string, changes: Schema = {}): ReactNode => (
    <Field path={[...path, key]} label={label} schema={{ ...keysOf("StepShape")[key], ...changes }} />
  );
  const retry = (key: string, label: string, changes: Schema = {}): ReactNode => (
    <Field
      path={[...path, "retry", key]}
      label={label}
      schema={{ ...keysOf("RetryShape")[key], ...changes }}
    />
  );
  return (
    <>
      <p className={step.repeatable ? "meta repeating" : "notice slim warn repeating"}>
        <span>
          <Prose>{step.repeating}</Prose>
        </span>
      </p>
      <div className="trio">
        {retry("maxAttempts", "Attempts", {
          description: "",
          ...(!has("retry") && { default: step.defaultAttempts }),
        })}
        {retry("backoffSeconds", "Backoff, s")}
        {retry("strategy", "Strategy")}
      </div>
      <p className="waits">{step.waits}</p>
      <ProblemsOf path={[...path, "retry"]} />
      <details className="group">
        <summary>More about retries</summary>
        {retry("maxBackoffSeconds", "Longest wait, seconds")}
        {retry("jitter", "Jitter")}
        {retry("retryOn", "Retry after")}
        {own("repeatable", "Repeatable", { default: step.repeatableByType })}
      </details>
      {(step.timed || has("timeoutSeconds")) &&
        own("timeoutSeconds", "Timeout, seconds", { default: step.defaultTimeoutSeconds })}
      {children}
      {(step.takesKey || has("idempotencyKey")) && (
        <Within expressions>{own("idempotencyKey", "Idempotency key")}</Within>
      )}
      {(step.takesConnection || has("connection")) &&
        own("connection", "Connection", { enum: page.connections })}
      {!phase.endsWith("reconcile") && (step.plain || has("reconcile")) && (
        <InlineStep path={path} node={node} phase={phase ? `${phase}.reconcile` : "reconcile"} />
      )}
    </>
  );
}

/** `path` leads to the step that has it. */
export function InlineStep({ path: outer, node, phase }: Props): ReactNode {
  const { doc } = useContext(FormContext);
  const key = phase.slice(phase.lastIndexOf(".") + 1);
  const path = [...outer, key];
  const slug = doc.get([...path, "nodeSlug"]);
  const asking = (name: string, label: string): ReactNode => (
    <Field
      path={[...path, name]}
      label={label}
      schema={keysOf("ReconcileShape")[name] ?? {}}
      required={name === "found"}
    />
  );
  return (
    <>
      <details className="group" data-key={key}>
        <summary>
          {labelOf(key)} <span className="meta">{slug ? shown(slug) : "none"}</span>
        </summary>
        <p className="meta">{keysOf("NodeShape")[key]?.description}</p>
        <TypeChoice path={path} label={`${labelOf(key)} step`} inline />
        {slug && <Options path={path} />}
        {slug && key === "reconcile" && (
          <>
            <Within expressions>
              {asking("found", "Found if")}
              {asking("output", "Output if found")}
            </Within>
            {asking("afterSeconds", "Ask after, seconds")}
          </>
        )}
        {slug && <Execution path={path} node={node} phase={phase} />}
      </details>
      <ProblemsOf path={path} />
    </>
  );
}
