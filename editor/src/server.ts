/** Calls to the console, and what they answer. */

import { create } from "zustand";
import type { Path } from "./document";
import { page } from "./page";

export interface Problem {
  line: number | null;
  severity: "error" | "warning";
  message: string;
  suggestion: string | null;
  path: Path;
  node: string | null;
}

export interface Step {
  repeatable: boolean;
  repeatableByType: boolean;
  takesKey: boolean;
  takesConnection: boolean;
  plain: boolean;
  timed: boolean;
  defaultTimeoutSeconds: number | null;
  defaultAttempts: number;
  maxAttempts: number;
  waits: string;
  repeating: string;
}

export interface ExplainedNode {
  id: string;
  slug: string;
  ports: string[];
  isLoop: boolean;
  edges: Record<string, string[]>;
  canFail: boolean;
  routesErrors: boolean;
  onError: string;
  defaultOnError: string;
  steps: Record<string, Step>;
}

export interface Box {
  id: string;
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Graph {
  nodes: ExplainedNode[];
  boxes: Box[];
  frames: Box[];
  /** One that is at fault has no points. */
  wires: { from: string; port: string; to: string; points: [number, number][] }[];
}

export interface Preview {
  state: "value" | "error" | "unknown";
  json: string | null;
  whole: boolean;
  keys: string[];
  message: string | null;
  where: string | null;
}

export const useContact = create<"good" | "lost" | "signed-out">(() => "good");

/** Null if the server was not reached, or does not know this session any more. */
export async function call(path: string, fields: Record<string, string>): Promise<Response | null> {
  const body = new URLSearchParams({ ...fields, csrf: page.csrf });
  const response = await fetch(path, { method: "POST", body, redirect: "manual" }).catch(() => null);
  const signedOut = response?.type === "opaqueredirect" || response?.status === 403;
  const contact = signedOut ? "signed-out" : !response || response.status > 501 ? "lost" : "good";
  useContact.setState(contact, true);
  return contact === "good" ? response : null;
}

/** The answer as data, or the reason why there is none. */
export async function ask<Answer>(path: string, fields: Record<string, string>): Promise<Answer | Error> {
  const response = await call(path, fields);
  if (!response) return new Error("The server did not answer.");
  const text = await response.text().catch(() => null);
  if (text === null) return new Error("The answer was cut off.");
  return response.ok ? JSON.parse(text) : new Error(reasonIn(text));
}

function reasonIn(refusal: string): string {
  const message = new DOMParser().parseFromString(refusal, "text/html").querySelector(".message");
  return message?.textContent ?? "The server refused it.";
}
