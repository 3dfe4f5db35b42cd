import assert from "node:assert/strict";
import { test } from "node:test";
import { Doc, EditError } from "../../src/document";

type Edit = (doc: Doc) => Doc;

export const lines = (...each: string[]): string => `${each.join("\n")}\n`;

export function edits(name: string, before: string, edit: Edit, after: string): void {
  test(name, () => assert.equal(edit(new Doc(before)).text, after));
}

export function refuses(name: string, before: string, edit: Edit, message: RegExp): void {
  const isRefusal = (error: unknown) => error instanceof EditError && message.test(error.message);
  test(name, () => assert.throws(() => edit(new Doc(before)), isRefusal));
}
