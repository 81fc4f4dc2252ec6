// What the statistics are narrowed to. It lives in the address, under the names that the REST API has for it.
import { useSearchParams } from 'react-router';

const NAMES = ['since', 'until', 'environment', 'api', 'operation', 'application'] as const;

export type Filter = Partial<Record<(typeof NAMES)[number], string>>;

/** What a page is about, and its reader cannot change. */
export type Subject = Pick<Filter, 'api' | 'application'>;

export interface Filtering {
  /** With the subject. */
  filter: Filter;
  subject: Subject;
  /** The query of this page after a change. `undefined` removes a name. */
  queryWith: (change: Filter) => string;
  set: (change: Filter) => void;
}

export function useFiltering(subject: Subject): Filtering {
  const [address, setAddress] = useSearchParams();
  const chosen: Filter = Object.fromEntries(NAMES.map((name) => [name, address.get(name) || undefined]));
  const queryWith = (change: Filter) => `?${new URLSearchParams(present({ ...chosen, ...change }))}`;
  return { filter: { ...chosen, ...subject }, subject, queryWith, set: (change) => setAddress(queryWith(change), { preventScrollReset: true }) };
}

export function present(values: Record<string, string | undefined>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : [])));
}
