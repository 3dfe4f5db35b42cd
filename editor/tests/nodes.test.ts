import { describe } from "node:test";
import {
  addNode,
  connect,
  type Doc,
  deleteNode,
  disconnect,
  duplicateNode,
  removeEntry,
  renameEntry,
  renameNode,
} from "../src/document";
import { edits, lines, refuses } from "./support/texts";

describe("addNode", () => {
  const add = (doc: Doc) => addNode(doc, "acme:pay").doc;
  const added = lines("name: n", "nodes:", "  - id: pay", "    nodeSlug: acme:pay");
  for (const nodes of ["nodes: []\n", "nodes:\n", ""]) {
    edits(`begins the list after ${JSON.stringify(nodes)}`, `name: n\n${nodes}`, add, added);
  }
  const wide = lines("nodes:", "-   id: pay", "", "-   id: b");
  edits("follows its siblings", wide, add, wide + lines("", "-   id: pay-2", "    nodeSlug: acme:pay"));
  const flow = lines("nodes:", "  - { id: 'a' }");
  edits("follows siblings in braces", flow, add, `${flow}  - { id: 'pay', nodeSlug: acme:pay }\n`);
  refuses("refuses nodes that are no list", "nodes: {a: 1}\n", add, /not a list/);
});

describe("duplicateNode", () => {
  const node = (id: string, anchor: string) => [
    "  # why",
    `  - id: ${id}  # c`,
    `    n: ${anchor}19.90`,
    "    # more",
  ];
  edits(
    "copies the text, without its anchors or edges",
    lines("nodes:", ...node("a", "&n "), "", "  - id: b", "edges: [{from: a, to: b}]"),
    (doc) => duplicateNode(doc, "a").doc,
    lines(
      "nodes:",
      ...node("a", "&n "),
      "",
      ...node("a-2", ""),
      "",
      "  - id: b",
      "edges: [{from: a, to: b}]",
    ),
  );
  edits(
    "counts on in JSON",
    '{"nodes": [\n  {"id": "a-2"},\n  {"id": "a"}\n]}',
    (doc) => duplicateNode(doc, "a-2").doc,
    '{"nodes": [\n  {"id": "a-2"},\n  {"id": "a-3"},\n  {"id": "a"}\n]}',
  );
});

describe("deleteNode", () => {
  edits(
    "takes its edges, and leaves a comment that may be about others",
    lines(
      "nodes:",
      "  # all",
      "  - id: a",
      "  - id: b",
      "edges:",
      "  - {from: a, to: b}",
      "  - {from: a, to: c}",
    ),
    (doc) => deleteNode(doc, "a"),
    lines("nodes:", "  # all", "  - id: b", "edges: []"),
  );
  edits(
    "takes a paragraph that is all its own",
    lines("nodes:", "  - id: a", "", "  # b", "  - id: b", "    # x: 1", "", "  # c", "  - id: c"),
    (doc) => deleteNode(doc, "b"),
    lines("nodes:", "  - id: a", "", "  # c", "  - id: c"),
  );
  refuses("refuses a node that is not there", "nodes: []\n", (doc) => deleteNode(doc, "a"), /no node "a"/);
});

describe("renameNode", () => {
  const workflow = (id: string, access: string) =>
    lines(
      "vars: {v: '${{ nodes.a }}'}",
      "nodes:",
      `  - {id: each, nodeSlug: for-each, config: {collect: ${id}}}`,
      `  - id: ${id}  # a`,
      "  - {id: both, nodeSlug: merge}",
      "  - id: z",
      `    label: \${{ input${access} ~ nodes.both${access} }}`,
      "    config:",
      "      collect: a",
      `      url: nodes.a/\${{ nodes${access}.x ~ nodes['${id}'] ~ nodes["${id}"] ~ nodes.get('${id}') }}/nodes.a`,
      "      others: ${{ x.nodes.a ~ nodes.ab ~ 'nodes.a }}' ~ mynodes.a }}",
      `      failed: \${{ error.node == '${id}' or "${id}" != error['node'] or error.node not in ['x', '${id}'] }}`,
      "      unlike: ${{ error.code == 'a' or input.error.node == 'a' or error.node ~ 'a' }}",
      "      folded: >-",
      `        \${{ {'k': {'j': nodes${access}}}`,
      `          ~ nodes${access} ~`,
      "        1 }}",
      "    undo: {config: {x: '${{ input.a }}'}}",
      "edges:",
      `  - {from: each, port: item, to: ${id}}`,
      `  - {from: ${id}, port: a, to: both}`,
      "  - {from: both, to: z}",
    );
  const before = workflow("a", ".a");
  edits(
    "follows every mention and no other",
    before,
    (doc) => renameNode(doc, "a", "b"),
    workflow("b", ".b"),
  );
  edits(
    "uses brackets where it must",
    before,
    (doc) => renameNode(doc, "a", "b-c"),
    workflow("b-c", "['b-c']"),
  );
  edits(
    "keeps an alias whose every use changes",
    lines(
      "nodes:",
      "- {id: &i a}",
      "- {id: c, config: &c {x: '${{ nodes.a }}'}}",
      "- {config: *c}",
      "edges: [{to: *i}]",
    ),
    (doc) => renameNode(doc, "a", "b"),
    lines(
      "nodes:",
      "- {id: &i b}",
      "- {id: c, config: &c {x: '${{ nodes.b }}'}}",
      "- {config: *c}",
      "edges: [{to: *i}]",
    ),
  );
  edits(
    "follows an id that is a number",
    "{nodes: [{id: 1}], edges: [{to: 1}]}",
    (doc) => renameNode(doc, "1", "2"),
    '{nodes: [{id: "2"}], edges: [{to: "2"}]}',
  );
  refuses("refuses an id that is taken", before, (doc) => renameNode(doc, "a", "z"), /already/);
  for (const id of ["", "-a", "a b", "é", "a".repeat(101)]) {
    refuses(`refuses the id "${id}"`, before, (doc) => renameNode(doc, "a", id), /ASCII letters/);
  }
});

describe("edges", () => {
  const nodes = "nodes: [{id: a}, {id: b}, {id: c}]\n";
  const chain = nodes + lines("edges:", "- from: a", "  to: b", "- from: b", "  port: out", "  to: c");
  const joining = (from: string, port: string, to: string) => (doc: Doc) => connect(doc, { from, port, to });

  edits(
    "the first makes the list",
    nodes,
    joining("a", "out", "b"),
    `${nodes}edges:\n  - {from: a, to: b}\n`,
  );
  edits(
    "one follows its siblings",
    chain,
    joining("a", "error", "c"),
    `${chain}- from: a\n  port: error\n  to: c\n`,
  );
  edits("a duplicate changes nothing", chain, joining("b", "out", "c"), chain);
  refuses("none leads to its own node", chain, joining("a", "out", "a"), /itself/);
  refuses("none closes a cycle", chain, joining("c", "out", "a"), /cycle/);
  edits(
    "one is removed by its default port",
    chain,
    (doc) => disconnect(doc, { from: "a", port: "out", to: "b" }),
    nodes + lines("edges:", "- from: b", "  port: out", "  to: c"),
  );
});

describe("a case of a switch", () => {
  const workflow = (cases: string, ...edges: string[]) =>
    lines(
      `nodes: [{id: s, nodeSlug: switch, config: {cases: {${cases}}}}]`,
      "edges:",
      ...edges,
      "- {from: t, port: a}",
    );
  const before = workflow("a: 1, b: 2", "- {from: s, port: a}");
  const path = ["nodes", 0, "config", "cases", "a"];
  edits(
    "keeps its edges under a new name",
    before,
    (doc) => renameEntry(doc, path, "404"),
    workflow("404: 1, b: 2", '- {from: s, port: "404"}'),
  );
  edits("goes with its edges", before, (doc) => removeEntry(doc, path), workflow("b: 2"));
});
