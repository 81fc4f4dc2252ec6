// Converts a manifest to YAML and back, and finds the line of a field.
import { isMap, isNode, isPair, isScalar, LineCounter, parseDocument, stringify, visit } from 'yaml';
import type { ScalarTag } from 'yaml';
import { Problem } from '../rest/client';
import { ExactNumber, numberOf } from '../rest/exactJson';
import { stepsOf } from './path';

interface Shown {
  id?: unknown;
  meta?: unknown;
}

const EXACT_NUMBER: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  identify: (value) => value instanceof ExactNumber,
  resolve: numberOf,
  stringify: ({ value }) => String(value),
};

/** A finite number of YAML, such as 0x1f, +1. or .5, as JSON spells it. */
function inJson(source: string): string {
  if (/^0[xo]/.test(source)) return String(BigInt(source));
  return source.replace(/^\+/, '').replace(/^(-?)0*(?=\d)/, '$1').replace(/^(-?)\./, (_, sign) => `${sign}0.`).replace(/\.(?!\d)/, '.0');
}

export function toYaml(manifest: unknown): string {
  const { id, meta, ...fields } = manifest as Shown;
  return stringify(fields, { lineWidth: 0, aliasDuplicateObjects: false, customTags: [EXACT_NUMBER] });
}

/** `id` and `meta` are not in the text, and come from `previous`. */
export function fromYaml<T>(text: string, previous: T): T {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false });
  const [error] = document.errors;
  if (error) throw new Problem({ detail: error.message, line: lineCounter.linePos(error.pos[0]).line });
  if (!isMap(document.contents)) throw new Problem({ detail: 'Write the manifest as fields, such as "name: orders".', line: 1 });
  // As in files, version 1.10 needs no quotes.
  const version: unknown = document.get('version', true);
  if (isScalar(version) && typeof version.value === 'number') version.value = version.source;
  visit(document, {
    // Policies hold templates of JSON, whose numbers reach callers as they are written.
    Scalar(place, node, above) {
      if (place === 'key' || !Number.isFinite(node.value) || !node.source) return;
      if (above.some((each) => isPair(each) && isScalar(each.key) && each.key.value === 'policies')) node.value = numberOf(inJson(node.source));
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
