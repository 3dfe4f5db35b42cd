// Carries out changes of the data as splices of the text.

import { checked, dataOf, refuse } from "./checking";
import { bystanders, withoutEntries } from "./cutting";
import { type Data, dataAt, isVacant, membersOf, type Path, same, withData } from "./data";
import type { Doc } from "./doc";
import { entryAt, trail } from "./places";
import type { Putter } from "./putting";
import type { Content } from "./sources";
import { cut, type Splice } from "./text";
import { type Collection, type Entry, effectiveEntry, hasEntries } from "./tree";
import { withFinalBreak, withOwnParents, withoutFollowers, withoutInheritance } from "./unsharing";

export type Change =
  | { kind: "put"; path: Path; content: Content }
  | { kind: "rename"; path: Path; key: string }
  /** `cause` is the path inside it whose loss leaves it empty. */
  | { kind: "remove"; path: Path; cause?: Path };

export const put = (path: Path, data: Data): Change => ({ kind: "put", path, content: { data } });

/** No change may move a later one's path: remove a list's elements from its end. */
export function applied(doc: Doc, changes: readonly Change[]): Doc {
  const data = dataOf(doc);
  if (!changes.length) return doc;
  const together = changes.length > 1 && checked(doc, changes.reduce(changed, data), plan(doc, changes));
  return together || changes.reduce(appliedAlone, doc);
}

function appliedAlone(doc: Doc, change: Change): Doc {
  const { path } = change;
  const expected = changed(dataOf(doc), change);
  const attempt = (each: Doc) => checked(each, expected, plan(each, [change]));
  const unchanged = same(expected, dataOf(doc));
  if (unchanged && !(change.kind === "put" && change.content.source)) return doc;
  let own = withOwnParents(doc, path);
  if (change.kind !== "put") own = withoutInheritance(own, path);
  const result = attempt(own) ?? attempt(withFinalBreak(withoutFollowers(own, path)));
  return result ?? (unchanged ? doc : refuse());
}

function changed(data: Data, change: Change): Data {
  if (change.kind !== "rename") {
    return withData(data, change.path, change.kind === "put" ? change.content.data : undefined);
  }
  const [parent, old] = [change.path.slice(0, -1), String(change.path.at(-1))];
  const members = membersOf(dataAt(data, parent));
  return withData(
    data,
    parent,
    new Map(members.map(([key, each]) => [key === old ? change.key : `${key}`, each])),
  );
}

/** A change behind an alias gets no splice, since that of its anchor may bring it about. */
function plan(doc: Doc, changes: readonly Change[]): (putter: Putter) => Splice[] {
  return (putter) => {
    const splices: Splice[] = [];
    const removals = new Map<Collection, { gone: Entry[]; holder: Entry | undefined }>();
    for (const change of changes) {
      const entries = trail(doc.tree.root, change.path);
      const entry = entries[change.path.length - 1];
      if (change.kind === "put" && changes.length > 1 && followsAnother(doc, entry, changes)) continue;
      if (change.kind === "put") splices.push(...putting(doc, putter, entries, change));
      else if (entry?.name && change.kind === "rename") {
        splices.push({
          ...entry.name,
          text: doc.writer.key(change.key, entry.parent.flow, entry.name.quoting),
        });
      } else if (entry && change.kind === "remove") {
        const inner = change.cause && entryAt(doc.tree.root, change.cause);
        const comments = inner ? bystanders(doc.text, entry, inner) : [];
        const gone = [...(removals.get(entry.parent)?.gone ?? []), entry];
        if (comments.length) splices.push(...leaving(doc.text, entry, entries.at(-2), comments));
        else removals.set(entry.parent, { gone, holder: entries.at(-2) });
      }
    }
    for (const [parent, { gone, holder }] of removals)
      splices.push(...withoutEntries(doc.text, parent, gone, holder));
    return splices;
  };
}

function followsAnother(doc: Doc, entry: Entry | undefined, changes: readonly Change[]): boolean {
  const target = entry?.value.kind === "alias" && entry.value.target;
  return !!target && changes.some(({ path }) => trail(doc.tree.root, path).at(-1)?.value === target);
}

/** Takes an entry out, and leaves lines of comment in its place. */
function leaving(text: string, entry: Entry, holder: Entry | undefined, comments: string[]): Splice[] {
  const splices = withoutEntries(text, entry.parent, [entry], holder);
  const last = splices.pop() ?? cut(0, 0);
  const lines = comments.join("\n");
  return [
    ...splices,
    { ...last, text: last.text + (text[last.to - 1] === "\n" ? `${lines}\n` : `\n${lines}`) },
  ];
}

function putting(doc: Doc, putter: Putter, entries: Entry[], change: Change & { kind: "put" }): Splice[] {
  const { path, content } = change;
  const last = entries.at(-1);
  const item = last?.value ?? doc.tree.root;
  const [here, rest] = [path.slice(0, entries.length), path.slice(entries.length)];
  const [key, ...deeper] = rest;
  const hasComment = doc.text.slice(item.from, item.to).includes("#");
  if (last && (key === undefined || (isVacant(item.data) && !hasComment))) {
    return putter.replace(last, putter.nested(content, rest), here);
  }
  if (key === undefined || !hasEntries(item) || (deeper.length && effectiveEntry(item, key))) return [];
  return putter.append(item, key, putter.nested(content, deeper), [...here, key]);
}
