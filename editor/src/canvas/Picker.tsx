import { type KeyboardEvent, type ReactNode, useState } from "react";
import { flushSync } from "react-dom";
import { Dialog } from "../frame/Dialog";
import { Prose } from "../frame/Prose";
import { focusOn, show } from "../frame/view";

export interface Choice {
  name: string;
  detail: string;
  take: () => void;
}

const MOST_SHOWN = 100;

/** A list to search and choose from. What matches by its name comes first. */
export function Picker({ title, choices }: { title: string; choices: Choice[] }): ReactNode {
  const [search, setSearch] = useState("");
  const [position, setPosition] = useState(0);
  const words = search.toLowerCase().split(/\s+/);
  const matches = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const rank = ({ name }: Choice): number => (name === search.trim() ? 0 : matches(name) ? 1 : 2);
  const found = choices
    .filter(({ name, detail }) => matches(`${name} ${detail}`))
    .sort((one, other) => rank(one) - rank(other))
    .slice(0, MOST_SHOWN);

  function take(choice: Choice | undefined): void {
    if (!choice) return;
    // Nothing behind a dialog takes the focus, and the next key may come before the next frame.
    flushSync(() => show(null));
    focusOn("board");
    choice.take();
  }

  function onKeyDown(event: KeyboardEvent): void {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) setPosition((position + by + found.length) % (found.length || 1));
    else if (event.key === "Enter") take(found[position]);
    else if (event.key === "Escape") show(null);
    else return;
    event.preventDefault();
  }

  return (
    <Dialog label={title} className="picker stack tight">
      <h2>{title}</h2>
      <input
        type="search"
        role="combobox"
        aria-label="Search"
        aria-expanded
        aria-controls="editor-choices"
        aria-activedescendant={`editor-choice-${position}`}
        placeholder="Search"
        value={search}
        onChange={({ target }) => {
          setSearch(target.value);
          setPosition(0);
        }}
        onKeyDown={onKeyDown}
      />
      <div role="listbox" id="editor-choices" aria-label={title}>
        {found.map((choice, index) => (
          <button
            type="button"
            role="option"
            tabIndex={-1}
            key={choice.name}
            id={`editor-choice-${index}`}
            aria-selected={index === position}
            ref={index === position ? reveal : undefined}
            onClick={() => take(choice)}
          >
            <b>{choice.name}</b>{" "}
            <span className="meta">
              <Prose>{choice.detail}</Prose>
            </span>
          </button>
        ))}
      </div>
      {!found.length && <p className="muted">Nothing matches.</p>}
    </Dialog>
  );
}

function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}
