// Reads an API's OpenAPI description once, since it may run to megabytes.
import type { UseQueryResult } from '@tanstack/react-query';
import { exactly, rest } from '../../rest/client';
import { AS_READ, useRead } from '../../rest/queries';
import type { StoreApi } from '../subscriptions';

const FRESH_MS = 60_000;

export function useDefinition({ id }: StoreApi): UseQueryResult<unknown> {
  const read = () => exactly(rest.GET('/store/apis/{id}/definition', { params: { path: { id }, query: { format: 'json' } }, parseAs: 'text' }));
  return useRead(['store-definition', id], read, { staleTime: FRESH_MS, ...AS_READ });
}
