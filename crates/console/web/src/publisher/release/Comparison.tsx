// What differs between two editions of an API, with what would break callers first.
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { exactly, rest } from '../../rest/client';
import type { Reply } from '../../rest/client';
import { AS_READ, useRead } from '../../rest/queries';
import { Changes } from '../../ui/Changes';
import { Disclosure } from '../../ui/Disclosure';
import { Notice } from '../../ui/Notice';
import type { Api } from '../api/draft';

type Compared = Reply<'/apis/{id}/compare'>;

/** Each end is a revision's number or `draft`. Without `from`, it is what the environment serves. */
export interface Ends {
  from?: string;
  to: string;
  environment?: string;
}

const FEW = 30;

export function useComparison(api: Api, query: Ends): UseQueryResult<Compared> {
  const read = () => exactly<Compared>(rest.GET('/apis/{id}/compare', { params: { path: { id: api.id }, query }, parseAs: 'text' }));
  // Under the API's tag, so that an older comparison is never shown for a newer draft.
  return useRead(['comparison', api.id, api.meta.etag, query], read, AS_READ);
}

export function Breaking({ breaking }: Pick<Compared, 'breaking'>): ReactNode {
  return breaking.length > 0 && (
    <Notice tone="warning" title="This breaks existing callers">
      <ul className="publisher-breaking" tabIndex={0} aria-label="Breaking changes">{breaking.map((text) => <li key={text}>{text}</li>)}</ul>
    </Notice>
  );
}

/** An operation or an environment with no settings of its own is an empty object. */
function worded(value: unknown): unknown {
  return JSON.stringify(value) === '{}' ? 'Listed' : value;
}

export function Differences(compared: Pick<Compared, 'changes'>): ReactNode {
  const changes = compared.changes.map(({ field, before, after }) => ({ field, before: worded(before), after: worded(after) }));
  return changes.length > FEW ? <Disclosure summary={`${changes.length} fields differ`}>{() => <Changes changes={changes} />}</Disclosure> : <Changes changes={changes} />;
}
