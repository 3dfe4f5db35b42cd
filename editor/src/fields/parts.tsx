/** What stands around a control: its label, its explanation and its problems. */

import { type ReactNode, useContext } from "react";
import type { Path } from "../document";
import { useExplained } from "../draft/explaining";
import { toneOf, wordsOf } from "../frame/Problems";
import { Prose } from "../frame/Prose";
import type { Problem } from "../server";
import { type FieldProps, type Form, FormContext, startsWith } from "./form";

export function ProblemList({ only }: { only: (problem: Problem) => boolean }): ReactNode {
  const problems = useExplained((explained) => explained.problems).filter(only);
  return problems.map((problem) => (
    <p className={`problem ${toneOf([problem])}`} key={`${problem.line} ${wordsOf(problem)}`}>
      <Prose>{wordsOf(problem).replace(/^(the \w+ of )*node '[^']*': /, "")}</Prose>
    </p>
  ));
}

/** Those of a mapping itself. Its fields show their own. */
export function ProblemsOf({ path }: { path: Path }): ReactNode {
  return (
    <ProblemList only={(problem) => problem.path.length === path.length && startsWith(problem.path, path)} />
  );
}

interface RowProps extends FieldProps {
  id: string;
  aside?: ReactNode;
  /** Whether it holds fields, which show their own problems. */
  exact?: boolean;
  children: ReactNode;
}

export function Row({ id, path, label, schema, required, aside, exact, children }: RowProps): ReactNode {
  return (
    <div className="row" data-key={path.at(-1)}>
      <div className="label">
        <span id={id}>{label}</span>
        {required && <span className="meta">required</span>}
        {aside}
      </div>
      {children}
      {exact ? (
        <ProblemsOf path={path} />
      ) : (
        <ProblemList only={(problem) => startsWith(problem.path, path)} />
      )}
      {schema.description && (
        <p className="meta">
          <Prose>{schema.description}</Prose>
        </p>
      )}
    </div>
  );
}

/** The fields inside have these settings in place of those around them. */
export function Within({ children, ...changes }: Partial<Form> & { children: ReactNode }): ReactNode {
  return <FormContext value={{ ...useContext(FormContext), ...changes }}>{children}</FormContext>;
}
