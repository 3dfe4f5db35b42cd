/** A link that holds a draft, for whoever is to approve it. The draft is after the #, so no server sees it. */

import { create } from "zustand";
import { say, show } from "../frame/view";
import { page } from "../page";
import { adopt, isChanged, useDraft, type Version, versionOf } from "./store";

const MARK = "#draft=";

/** A link's draft that waits, since opening it would replace the user's own. */
export const useOffer = create<{ offer: (Version & { reason: string }) | null }>(() => ({ offer: null }));

export async function linkToDraft(): Promise<string> {
  const { doc, base, reason } = useDraft.getState();
  const parts = [doc.text, reason, base.source, base.revision, String(base.seq)];
  const packed = await through(new CompressionStream("deflate"), JSON.stringify(parts)).arrayBuffer();
  const letters = btoa(Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join(""));
  return new URL(MARK + encodeURIComponent(letters), location.href).href;
}

export async function openLinkedDraft(): Promise<void> {
  if (!location.hash.startsWith(MARK)) return;
  show(null);
  const parts = await partsOf(location.hash.slice(MARK.length)).catch(() => null);
  history.replaceState(null, "", location.pathname + location.search);
  if (!parts) {
    say("This link has been cut off or changed, so its draft cannot be read.");
    return;
  }
  const [text = "", reason = "", source = "", revision = "", seq] = parts;
  const offer = { ...versionOf(text, { ...page.base, source, revision, seq: Number(seq) }), reason };
  useOffer.setState({ offer });
  const own = useDraft.getState();
  if (!isChanged(own) || own.doc.text === offer.doc.text) takeOffer();
}

export function takeOffer(): void {
  const { offer } = useOffer.getState();
  if (!offer) return;
  adopt({ doc: offer.doc, base: offer.base });
  useDraft.setState({ reason: offer.reason });
  useOffer.setState({ offer: null });
  show({ kind: "review", path: "/editor/review" });
}

async function partsOf(letters: string): Promise<string[]> {
  const packed = Uint8Array.from(atob(decodeURIComponent(letters)), (letter) => letter.charCodeAt(0));
  const parts: unknown[] = await through(new DecompressionStream("deflate"), packed).json();
  return parts.map(String);
}

const through = (codec: GenericTransformStream, data: BlobPart): Response =>
  new Response(new Blob([data]).stream().pipeThrough(codec));
