// A schema as rows that open one level at a time, so that a circular one costs no more than any other.
import type { ReactNode } from 'react';
import { Disclosure } from '../ui/Disclosure';
import { Markdown } from '../ui/Markdown';
import { object, text } from './json';
import { constraintsOf, innermost, shapeOf } from './shape';
import type { Shape } from './shape';

interface RowProps {
  root: unknown;
  schema: unknown;
  name?: string;
  /** Where a parameter goes. */
  place?: string;
  required?: boolean;
  description?: string;
  open?: boolean;
}

function mapValues(shape: Shape): unknown {
  return Object.keys(object(shape.keywords.additionalProperties)).length > 0 ? shape.keywords.additionalProperties : undefined;
}

function Members({ root, shape }: { root: unknown; shape: Shape }): ReactNode {
  const values = mapValues(shape);
  return (
    <ul className="schema-rows">
      {shape.properties.map(([name, schema]) => <SchemaRow key={name} {...{ root, name, schema }} required={shape.required.has(name)} />)}
      {values !== undefined && <SchemaRow root={root} name="(any name)" schema={values} />}
      {shape.variants.map((schema, index) => <SchemaRow key={index} root={root} schema={schema} place={`option ${index + 1}`} />)}
    </ul>
  );
}

export function SchemaRow({ root, schema, name, place, required, description, open }: RowProps): ReactNode {
  const outer = shapeOf(root, schema);
  const { shape, label } = innermost(root, outer);
  const { nullable, type, readOnly, writeOnly, deprecated } = outer.keywords;
  const flags = { nullable: nullable || [type].flat().includes('null'), 'read-only': readOnly, 'write-only': writeOnly, deprecated };
  const about = description || text(outer.keywords.description);
  const constraints = [...constraintsOf(outer), ...(shape === outer ? [] : constraintsOf(shape))];
  const count = shape.properties.length + shape.variants.length + (mapValues(shape) ? 1 : 0);
  const noun = shape.properties.length === 0 && shape.variants.length > 0 ? 'option' : 'field';
  return (
    <li>
      <div className="schema-head">
        {name && <code>{name}</code>}
        <span className="muted">{[label, place, ...Object.entries(flags).flatMap(([flag, on]) => (on ? flag : []))].filter(Boolean).join(' · ')}</span>
        {required && <span className="schema-required">required</span>}
      </div>
      {about && <Markdown text={about} level={5} />}
      {constraints.length > 0 && <p className="schema-constraints">{constraints.map(([what, value], index) => <span key={index}>{what}: <code>{value}</code></span>)}</p>}
      {count > 0 && (
        <Disclosure open={open} summary={`${count} ${noun}${count === 1 ? '' : 's'}`}>{() => <Members root={root} shape={shape} />}</Disclosure>
      )}
    </li>
  );
}

/** A body's schema. An object shows its fields at once. */
export function SchemaTree({ root, schema }: { root: unknown; schema: unknown }): ReactNode {
  const shape = shapeOf(root, schema);
  if (shape.properties.length === 0) return <ul className="schema-rows"><SchemaRow root={root} schema={schema} open /></ul>;
  const about = text(shape.keywords.description);
  return <>{about && <Markdown text={about} level={4} />}<Members root={root} shape={shape} /></>;
}
