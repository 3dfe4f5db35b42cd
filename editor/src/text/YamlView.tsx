/** The file itself. It follows each edit and the selection, and they follow it. */

import { indentWithTab } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { type EditorState, RangeSet, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { ReactNode } from "react";
import { Doc } from "../document";
import { useExplained } from "../draft/explaining";
import { attempt, stopTyping, useDraft } from "../draft/store";
import { wordsOf } from "../frame/Problems";
import { select, useView } from "../frame/view";
import type { Problem } from "../server";
import { basics, follow } from "./mirror";

export const TYPIST = "the file";
/** A pause this long ends a step of the history. */
const PAUSE_MS = 800;
/** The file is read again to find the node at the cursor, so not at each keystroke. */
const CURSOR_MS = 150;

const colours = HighlightStyle.define([
  { tag: tags.comment, class: "comment" },
  { tag: tags.propertyName, class: "json-atom" },
  { tag: tags.string, class: "json-string" },
]);

const markLines = StateEffect.define<DecorationSet>();
const markedLines = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (marks, { effects, changes }) =>
    effects.find((each) => each.is(markLines))?.value ?? marks.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});

export function YamlView(): ReactNode {
  return <div className="yaml" id="editor-file" ref={mount} />;
}

function mount(parent: HTMLDivElement): () => void {
  let pause: number | undefined;
  let resting: number | undefined;
  const pathAt = (state: EditorState) => useDraft.getState().doc.pathAt(state.selection.main.head);

  function onType(text: string): void {
    attempt(() => new Doc(text), TYPIST);
    clearTimeout(pause);
    pause = window.setTimeout(() => useDraft.getState().typist === TYPIST && stopTyping(), PAUSE_MS);
  }

  function selectAtCursor(): void {
    const { doc } = useDraft.getState();
    if (!view.hasFocus || !doc.readable) return;
    const [list, position = -1] = pathAt(view.state);
    const id = list === "nodes" ? doc.get([list, position, "id"]) : undefined;
    if (list !== "edges") select(id === undefined ? null : String(id));
  }

  const view = new EditorView({
    parent,
    doc: useDraft.getState().doc.text,
    extensions: [
      basics(pathAt, onType),
      yaml(),
      syntaxHighlighting(colours),
      lineNumbers(),
      lintGutter(),
      markedLines,
      matchMedia("(max-width: 900px)").matches ? EditorView.lineWrapping : [],
      keymap.of([...searchKeymap, indentWithTab]),
      EditorView.contentAttributes.of({ "aria-label": "YAML" }),
      EditorView.updateListener.of(({ selectionSet }) => {
        if (!selectionSet) return;
        clearTimeout(resting);
        resting = window.setTimeout(selectAtCursor, CURSOR_MS);
      }),
    ],
  });

  const stops = [
    useDraft.subscribe(({ doc }, before) => {
      const changed = doc === before.doc ? null : follow(view, doc.text);
      if (changed === null) return;
      view.dispatch({
        effects: EditorView.scrollIntoView(view.state.doc.lineAt(changed).from, { yMargin: 40 }),
      });
      markNode(view, false);
      showProblems(view);
    }),
    useExplained.subscribe(() => {
      markNode(view, false);
      showProblems(view);
    }),
    useView.subscribe(({ node, goal }, before) => {
      if (node !== before.node) markNode(view, !view.hasFocus);
      if (goal && goal !== before.goal) {
        view.dispatch({ selection: { anchor: lineOf(view.state, goal.line).to }, scrollIntoView: true });
        view.focus();
      }
    }),
  ];
  markNode(view, true);
  showProblems(view);
  return () => {
    for (const stop of stops) stop();
    view.destroy();
  };
}

const lineOf = ({ doc }: EditorState, number: number) => doc.line(Math.min(number, doc.lines));

function markNode(view: EditorView, reveal: boolean): void {
  const { doc } = useDraft.getState();
  const { node } = useView.getState();
  const path = node === null ? undefined : doc.nodePath(node);
  const range = path && doc.rangeOf(path);
  const starts: number[] = [];
  for (let at = range?.from ?? 0; range && at < range.to; at = view.state.doc.lineAt(at).to + 1) {
    starts.push(view.state.doc.lineAt(at).from);
  }
  const marks = RangeSet.of(starts.map((at) => Decoration.line({ class: "chosen" }).range(at)));
  view.dispatch({ effects: markLines.of(marks) });
  // Only its own box scrolls: on a phone the file is further down the page.
  if (reveal && range)
    requestAnimationFrame(() =>
      view.scrollDOM.scrollTo(0, view.lineBlockAt(Math.min(range.from, view.state.doc.length)).top - 20),
    );
}

/** Until the text as it is now has been checked, the last marks move with their lines. */
function showProblems(view: EditorView): void {
  const { text, problems } = useExplained.getState();
  if (text !== useDraft.getState().doc.text) return;
  const diagnostic = (problem: Problem): Diagnostic => {
    const line = lineOf(view.state, problem.line ?? 1);
    const from = line.to - line.text.trimStart().length;
    return { from, to: line.to, severity: problem.severity, message: wordsOf(problem) };
  };
  view.dispatch(setDiagnostics(view.state, problems.map(diagnostic)));
}
