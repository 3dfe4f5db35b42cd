import { type ReactNode, useLayoutEffect, useRef } from "react";
import { show } from "./view";

interface Props {
  label: string;
  className: string;
  children: ReactNode;
}

export function Dialog({ label, className, children }: Props): ReactNode {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close(); // which gives the focus back
  }, []);
  return (
    <dialog ref={element} className={`card ${className}`} aria-label={label} onClose={() => show(null)}>
      {children}
      <button type="button" className="bare close" onClick={() => show(null)}>
        Close
      </button>
    </dialog>
  );
}
