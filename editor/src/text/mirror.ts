/** What every CodeMirror of the editor has in common. */

import {
  autocompletion,
  closeCompletion,
  completionKeymap,
  completionStatus,
} from "@codemirror/autocomplete";
import { defaultKeymap } from "@codemirror/commands";
import { Annotation, type EditorState, type Extension, Prec } from "@codemirror/state";
import { Decoration, EditorView, keymap, MatchDecorator, tooltips, ViewPlugin } from "@codemirror/view";
import type { Path } from "../document";
import { page } from "../page";
import { completions } from "./completion";

const followed = Annotation.define<true>();

const expressions = new MatchDecorator({
  regexp: /\$\{\{.*?(\}\}|$)/g,
  decoration: Decoration.mark({ class: "expression" }),
});

const markExpressions = ViewPlugin.define(
  (view) => ({
    marks: expressions.createDeco(view),
    update(update) {
      this.marks = expressions.updateDeco(update, this.marks);
    },
  }),
  { decorations: (plugin) => plugin.marks },
);

/** Escape is taken only by a list that is shown, and not by one that is being asked for. */
const completionKeys = completionKeymap.map((binding) =>
  binding.key === "Escape"
    ? {
        ...binding,
        run: (view: EditorView) => completionStatus(view.state) === "active" && closeCompletion(view),
      }
    : binding,
);

/** Left to itself, Chromium would give the new text an inline style, which the page's policy forbids. */
function typeOverSelection(event: InputEvent, view: EditorView): boolean {
  const selected = getSelection();
  if (event.inputType !== "insertText" || event.data === null || selected?.isCollapsed !== false)
    return false;
  // The view hears of a new selection a moment late. But only it knows one that goes past the lines in sight.
  if (view.state.selection.main.empty) {
    const range = selected.getRangeAt(0);
    const anchor = view.posAtDOM(range.startContainer, range.startOffset);
    view.dispatch({ selection: { anchor, head: view.posAtDOM(range.endContainer, range.endOffset) } });
  }
  view.dispatch(view.state.replaceSelection(event.data), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

/** `pathAt` says where in the file the cursor is, and `onType` hears only what the user changes. */
export function basics(pathAt: (state: EditorState) => Path, onType: (text: string) => void): Extension {
  return [
    EditorView.cspNonce.of(page.nonce),
    tooltips({ parent: document.body }),
    autocompletion({
      override: [(context) => completions(context, pathAt(context.state))],
      icons: false,
      defaultKeymap: false,
    }),
    Prec.highest(keymap.of(completionKeys)),
    markExpressions,
    EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
    keymap.of(defaultKeymap),
    EditorView.updateListener.of(({ docChanged, transactions, state }) => {
      if (docChanged && !transactions.some((each) => each.annotation(followed))) onType(state.doc.toString());
    }),
  ];
}

/** Makes the view show a text, changing only what differs. Gives where that begins, if anything does. */
export function follow(view: EditorView, text: string): number | null {
  const old = view.state.doc.toString();
  if (old === text) return null;
  let from = 0;
  while (old[from] === text[from]) from++;
  let kept = 0;
  while (kept < Math.min(old.length, text.length) - from && old.at(-1 - kept) === text.at(-1 - kept)) kept++;
  const changes = view.state.changes({
    from,
    to: old.length - kept,
    insert: text.slice(from, text.length - kept),
  });
  const selection = view.hasFocus ? { anchor: changes.newLength - kept } : undefined;
  view.dispatch({ changes, selection, annotations: followed.of(true) });
  return from;
}
