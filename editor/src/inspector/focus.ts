/** Keeps the focus in the inspector when the control that had it goes, as a Remove button does. */

const CONTROLS = "button, input, select, summary, .cm-content";

export function keepFocus(inspector: HTMLElement): () => void {
  const controls = () => [...inspector.querySelectorAll<HTMLElement>(CONTROLS)];
  const form = () => document.getElementById("editor-inspector");
  let last: { control: HTMLElement; following: HTMLElement[]; form: HTMLElement | null } | undefined;

  inspector.addEventListener("focusin", ({ target }) => {
    const [control, all] = [target as HTMLElement, controls()];
    last = { control, following: all.slice(all.indexOf(control) + 1), form: form() };
  });
  const observer = new MutationObserver((changes) => {
    if (!last || last.control.isConnected || document.activeElement !== document.body) return;
    const added = changes.flatMap((change) => [...change.addedNodes]);
    const arrived = controls().filter((each) => added.some((node) => node.contains(each)));
    const next = [...arrived, ...last.following].find((each) => each.checkVisibility());
    // What was being typed must not go on in another field.
    const mayMoveOn = last.form === form() && last.control.matches("button, select");
    ((mayMoveOn && next) || form())?.focus();
  });
  observer.observe(inspector, { childList: true, subtree: true });
  return () => observer.disconnect();
}
