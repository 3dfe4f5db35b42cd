import type { ReactNode } from "react";
import { useExplained } from "../draft/explaining";
import { useDraft } from "../draft/store";
import type { Problem } from "../server";
import { Icon } from "./Icon";
import { Prose } from "./Prose";
import { select, useView } from "./view";

export const wordsOf = ({ message, suggestion }: Problem): string =>
  suggestion ? `${message} (${suggestion})` : message;

export const toneOf = (problems: Problem[]): "bad" | "warn" =>
  problems.some((each) => each.severity === "error") ? "bad" : "warn";

export function Problems(): ReactNode {
  const { text, problems } = useExplained();
  const checked = useDraft(({ doc }) => doc.text === text);
  return (
    <ul id="editor-problems" aria-label="Problems" aria-busy={!checked}>
      {problems.map((problem) => (
        <li key={`${problem.line} ${wordsOf(problem)}`} className={toneOf([problem])}>
          <button type="button" onClick={() => goTo(problem)}>
            <Icon name={problem.severity === "error" ? "cross" : "alert"} label={problem.severity} />
            {problem.line && <span className="muted">Line {problem.line}</span>}
            <span>
              <Prose>{wordsOf(problem)}</Prose>
            </span>
          </button>
        </li>
      ))}
      {!problems.length && (
        <li className="good status">
          <Icon name="check" />
          {checked ? "No problems" : "Checking"}
        </li>
      )}
    </ul>
  );
}

function goTo({ node, line }: Problem): void {
  select(node);
  useView.setState({ goal: { line: line ?? 1 } });
}
