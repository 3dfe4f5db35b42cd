import { insertNewlineAndIndent } from "@codemirror/commands";
import { Compartment, EditorState, Prec } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, placeholder } from "@codemirror/view";
import { type ReactNode, useEffect, useLayoutEffect, useRef } from "react";
import type { Path } from "../document";
import { stopTyping } from "../draft/store";
import { basics, follow } from "./mirror";

interface Props {
  path: Path;
  labelledBy: string;
  /** Null while the user types here: the draft then follows the box, and not the box the draft. */
  text: string | null;
  hint: string;
  /** Whether Enter begins a line. With Shift it always does. */
  lines: boolean;
  onType: (text: string) => void;
  /** Given while the box holds what is not in the draft. Undo then takes back that, and no step of the history. */
  revert?: () => void;
}

const hinting = new Compartment();

/** A field in which expressions complete. */
export function TextBox(props: Props): ReactNode {
  const { labelledBy, text, hint, revert } = props;
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const onEnter = (own: EditorView): boolean => !latest.current.lines && own.state.doc.lines === 1;
    const onUndo = (): boolean => {
      latest.current.revert?.();
      return true;
    };
    const made = new EditorView({
      parent: parent.current ?? undefined,
      doc: latest.current.text ?? "",
      extensions: [
        basics(
          () => latest.current.path,
          (typed) => latest.current.onType(typed),
        ),
        Prec.high(
          keymap.of([
            { key: "Enter", run: onEnter, shift: insertNewlineAndIndent },
            { key: "Mod-z", run: onUndo },
          ]),
        ),
        // A carriage return in a value is data, to be shown and kept. One that is pasted is only a line's end.
        EditorState.lineSeparator.of("\n"),
        EditorView.clipboardInputFilter.of((pasted) => pasted.replace(/\r\n?/g, "\n")),
        highlightSpecialChars(),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-labelledby": labelledBy }),
        EditorView.domEventHandlers({ blur: stopTyping }),
        hinting.of([]),
      ],
    });
    view.current = made;
    return () => made.destroy();
  }, [labelledBy]);

  useLayoutEffect(() => view.current?.dispatch({ effects: hinting.reconfigure(placeholder(hint)) }), [hint]);

  useEffect(() => {
    if (view.current && text !== null) follow(view.current, text);
  }, [text]);

  return <div className="text-box" data-unsent={revert && ""} ref={parent} />;
}
