// Fields that hold many values: a list of words, a map, and repeating rows.
import { useState } from 'react';
import type { KeyboardEvent, ReactNode } from 'react';
import { orderedObject, writeJson } from '../rest/exactJson';
import { Button, IconButton } from '../ui/Button';
import { Field, FieldGroup, useField, Within } from './Field';
import type { FieldProps } from './Field';

interface ListProps extends FieldProps {
  placeholder?: string;
  suggestions?: string[];
  numbers?: boolean;
}

/** Enter, a comma or leaving the field adds what was typed. */
export function ListField({ path, label, hint, placeholder = 'Type, then press Enter', suggestions, numbers }: ListProps): ReactNode {
  const field = useField<(string | number)[]>(path);
  const [typed, setTyped] = useState('');
  const items = field.value ?? [];
  const list = suggestions && `${field.control.id}-list`;
  const set = (next: typeof items) => field.set(next.length > 0 ? next : undefined);
  const add = () => {
    const words = typed.split(',').map((word) => word.trim()).filter(Boolean);
    if (words.length > 0) set([...new Set([...items, ...words.map((word) => (numbers && /^\d+$/.test(word) ? Number(word) : word))])]);
    setTyped('');
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== 'Enter' && event.key !== ',') return;
    event.preventDefault();
    add();
  };
  return (
    <Field field={field} label={label} hint={hint}>
      <div className="list-input">
        {items.map((item, index) => (
          <span key={index} className="list-item">
            {item}
            <IconButton icon="close" label={`Remove ${item}`} onClick={() => set(items.toSpliced(index, 1))} />
          </span>
        ))}
        <input
          {...field.control}
          {...{ list, placeholder, onKeyDown }}
          autoComplete="off"
          spellCheck={false}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          onBlur={add}
        />
      </div>
      {suggestions && <datalist id={list}>{suggestions.filter((text) => !items.includes(text)).map((text) => <option key={text} value={text} />)}</datalist>}
    </Field>
  );
}

interface MapProps extends FieldProps {
  keyLabel?: string;
  valueLabel?: string;
  add?: string;
  /** Each value is a list, typed with commas. */
  lists?: boolean;
}

interface Pair {
  key: string;
  text: string;
  /** Kept apart from its text, so that a value that is not edited keeps its type. */
  value: unknown;
}

export function MapField({ path, label, hint, keyLabel = 'Name', valueLabel = 'Value', add = 'Add', lists }: MapProps): ReactNode {
  const field = useField<Record<string, unknown>>(path);
  // Rows may lack a key or repeat one while they are typed, which the map cannot hold.
  const [typed, setTyped] = useState<{ pairs: Pair[]; map: unknown }>();
  const textOf = (value: unknown) => (typeof value === 'string' ? value : lists && Array.isArray(value) ? value.join(', ') : writeJson(value));
  const valueOf = (text: string) => (lists ? text.split(',').map((word) => word.trim()).filter(Boolean) : text);
  const pairs = typed && typed.map === field.value ? typed.pairs : Object.entries(field.value ?? {}).map(([key, value]) => ({ key, value, text: textOf(value) }));
  const set = (next: Pair[]) => {
    const named = next.filter((pair) => pair.key);
    const map = named.length > 0 ? orderedObject(named.map((pair) => [pair.key, pair.value])) : undefined;
    setTyped({ pairs: next, map });
    field.set(map);
  };
  return (
    <FieldGroup field={field} label={label} hint={hint}>
      {pairs.map((pair, index) => (
        <div key={index} className="pair">
          <input aria-label={`${keyLabel} ${index + 1}`} placeholder={keyLabel} value={pair.key} onChange={({ target }) => set(pairs.with(index, { ...pair, key: target.value }))} />
          <input
            aria-label={`${valueLabel} ${index + 1}`}
            placeholder={valueLabel}
            value={pair.text}
            onChange={({ target }) => set(pairs.with(index, { ...pair, text: target.value, value: valueOf(target.value) }))}
          />
          <IconButton icon="trash" label={`Remove ${pair.key || `row ${index + 1}`}`} onClick={() => set(pairs.toSpliced(index, 1))} />
        </div>
      ))}
      <div><Button small icon="plus" onClick={() => set([...pairs, { key: '', text: '', value: valueOf('') }])}>{add}</Button></div>
    </FieldGroup>
  );
}

interface RowsProps<T> extends FieldProps {
  /** What one row is, in lower case. */
  noun: string;
  blank: T;
  /** Rows can be moved up and down. */
  ordered?: boolean;
  /** The fields of one row, with paths that start at it. */
  children: (row: T, index: number) => ReactNode;
}

export function RowsField<T>({ path, label, hint, noun, blank, ordered, children }: RowsProps<T>): ReactNode {
  const field = useField<T[]>(path);
  const rows = field.value ?? [];
  const move = (row: T, from: number, to: number) => field.set(rows.toSpliced(from, 1).toSpliced(to, 0, row));
  return (
    <FieldGroup field={field} label={label} hint={hint}>
      <Within path={path}>
        {rows.map((row, index) => {
          const name = `${noun} ${index + 1}`;
          return (
            <div key={index} className="form-row" role="group" aria-label={name}>
              <div className="stack grow"><Within path={[index]} keep>{children(row, index)}</Within></div>
              <div className="form-row-buttons">
                <IconButton icon="trash" label={`Remove ${name}`} onClick={() => field.set(rows.length > 1 ? rows.toSpliced(index, 1) : undefined)} />
                {ordered && <IconButton icon="arrow-up" label={`Move ${name} up`} disabled={index === 0} onClick={() => move(row, index, index - 1)} />}
                {ordered && <IconButton icon="arrow-down" label={`Move ${name} down`} disabled={index === rows.length - 1} onClick={() => move(row, index, index + 1)} />}
              </div>
            </div>
          );
        })}
      </Within>
      <div><Button small icon="plus" onClick={() => field.set([...rows, blank])}>Add {noun}</Button></div>
    </FieldGroup>
  );
}
