/** What all fields have in common: a place in the file, and the way to read and write it. */

import { createContext, useContext } from "react";
import { Doc, type Path, remove, set, type Value } from "../document";
import { edit } from "../draft/store";
import type { Schema } from "./schema";

export interface FieldProps {
  path: Path;
  label: string;
  /** Resolved. */
  schema: Schema;
  required?: boolean;
  /** Emptied, it stays in the file, as the value of a header does. */
  stays?: boolean;
}

export interface Form {
  doc: Doc;
  /** The schema that references are looked up in. */
  root: Schema;
  expressions: boolean;
  /** Makes room for a value, where the file has a short form that has none. */
  prepare: (doc: Doc) => Doc;
}

export const FormContext = createContext<Form>({
  doc: new Doc(""),
  root: {},
  expressions: false,
  prepare: (doc) => doc,
});

/** A value, and the way to set it. Undefined takes it out of the file, so that its default holds. */
export function useValue(path: Path): [Value | undefined, (value: Value | undefined) => void] {
  const { doc, prepare } = useContext(FormContext);
  const write = (value: Value | undefined): void =>
    void edit((before) => (value === undefined ? remove(before, path) : set(prepare(before), path, value)));
  return [doc.get(path), write];
}

export const startsWith = (path: Path, start: Path): boolean =>
  start.every((key, index) => path[index] === key);

export const shown = (value: Value): string => (typeof value === "string" ? value : JSON.stringify(value));

export const NEW_EXPRESSION = "${{ input }}";
