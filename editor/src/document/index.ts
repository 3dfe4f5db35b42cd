// Reads and changes a workflow's text. Each edit is a splice, so all other bytes stay as they were.

export type { Path, Value } from "./data";
export { Doc } from "./doc";
export { connect, disconnect, type Edge } from "./edges";
export { removeEntry, renameEntry } from "./entries";
export { EditError } from "./errors";
export { merge } from "./merge";
export { addNode, deleteNode, duplicateNode, renameNode } from "./nodes";
export { remove, renameKey, set, setSource } from "./values";
