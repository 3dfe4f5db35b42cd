import { type ReactNode, useEffect, useState } from "react";
import { linkToDraft } from "../draft/links";
import { Dialog } from "./Dialog";

export function LinkDialog(): ReactNode {
  const [link, setLink] = useState("");
  useEffect(() => void linkToDraft().then(setLink), []);
  if (!link) return null;
  return (
    <Dialog label="Share the draft" className="picker stack tight">
      <h2>Share the draft</h2>
      <p className="muted">
        This link holds the draft as it is now. An operator who opens it sees the changes, and can deploy
        them.
      </p>
      <input type="text" aria-label="Link" readOnly value={link} onFocus={({ target }) => target.select()} />
    </Dialog>
  );
}
