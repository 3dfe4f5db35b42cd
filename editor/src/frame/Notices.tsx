/** What the user must know of the draft's safety and of where it came from. */

import type { ReactNode } from "react";
import { takeOffer, useOffer } from "../draft/links";
import { useStorage } from "../draft/storage";
import { discard, isBehind, isChanged, useDraft } from "../draft/store";
import { useContact } from "../server";
import { show } from "./view";

export function Notices(): ReactNode {
  const contact = useContact();
  const { restored, failed } = useStorage();
  const { offer } = useOffer();
  const changed = useDraft(isChanged);
  const behind = useDraft(({ base }) => isBehind(base));
  const kept = failed ? "" : " Your draft is kept in this browser.";
  return (
    <>
      {failed && (
        <Notice tone="bad">This browser refuses to keep the draft. Download it before you leave.</Notice>
      )}
      {contact === "lost" && (
        <Notice tone="warn">The server does not answer, so the canvas stands still.{kept}</Notice>
      )}
      {contact === "signed-out" && (
        <Notice tone="warn" actions={{ "Sign in again": () => location.reload() }}>
          Your session has ended.{kept}
        </Notice>
      )}
      {offer && (
        <Notice
          tone="warn"
          actions={{ "Replace mine": takeOffer, "Keep mine": () => useOffer.setState({ offer: null }) }}
        >
          The link that you followed holds a draft, and you have another.
        </Notice>
      )}
      {restored && changed && (
        <Notice
          tone={behind ? "warn" : "busy"}
          actions={{
            "See the changes": () => show({ kind: "review", path: "/editor/review" }),
            "Discard the draft": discard,
            "Go on": () => useStorage.setState({ restored: false }),
          }}
        >
          This is your draft from earlier.{behind && " The workflow may have been deployed since."}
        </Notice>
      )}
    </>
  );
}

interface Props {
  tone: string;
  actions?: Record<string, () => void>;
  children: ReactNode;
}

function Notice({ tone, actions = {}, children }: Props): ReactNode {
  return (
    <div className={`notice slim ${tone}`} role="alert">
      <p>{children}</p>
      <div className="actions">
        {Object.entries(actions).map(([words, act]) => (
          <button type="button" className="small" key={words} onClick={act}>
            {words}
          </button>
        ))}
      </div>
    </div>
  );
}
