// Converts a manifest to YAML and back, and finds the line of a field.
import { isMap, isNode, isScalar, LineCounter, parseDocument, stringify, visit } from 'yaml';
import { Problem } from '../rest/client';
import { stepsOf } from './path';

interface Shown {
  id?: unknown;
  meta?: unknown;
}

export function toYaml(manifest: unknown): string {
  const { id, meta, ...fields } = manifest as Shown;
  return stringify(fields, { lineWidth: 0, aliasDuplicateObjects: false });
}

/** `id` and `meta` are not in the text, and come from `previous`. */
export function fromYaml<T>(text: string, previous: T): T {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false });
  const [error] = document.errors;
  if (error) throw new Problem({ detail: error.message, line: lineCounter.linePos(error.pos[0]).line });
  if (!isMap(document.contents)) throw new Problem({ detail: 'Write the manifest as fields, such as "name: orders".', line: 1 });
  visit(document, {
    // As in files, version 1.10 needs no quotes.
    Pair(_, { key, value }) {
      if (isScalar(key) && key.value === 'version' && isScalar(value) && typeof value.value === 'number') value.value = value.source;
    },
  });
  const { id, meta } = previous as Shown;
  return { ...document.toJS(), ...(meta ? { id, meta } : {}) };
}

/** The line of the field, or else of the nearest one above it that the text has. */
export function lineOf(text: string, field: string): number | undefined {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter });
  for (const steps = stepsOf(field); steps.length > 0; steps.pop()) {
    const node = document.getIn(steps, true);
    if (isNode(node) && node.range) return lineCounter.linePos(node.range[0]).line;
  }
  return undefined;
}
