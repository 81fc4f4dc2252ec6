// Reads the user's applications and their subscriptions, for the pages of both APIs and applications.
import type { UseQueryResult } from '@tanstack/react-query';
import { rest } from '../rest/client';
import type { Item, Reply } from '../rest/client';
import { useAll, useRead } from '../rest/queries';
import { useMay, useMe } from '../shell/site';

export type StoreApi = Reply<'/store/apis/{id}'>;
export type Application = Reply<'/applications/{id}'>;
export type Subscription = Item<'/applications/{id}/subscriptions'>;

const LARGEST_PAGE = 1000;

export function useStoreApi(id: string): UseQueryResult<StoreApi> {
  return useRead(['store-api', id], () => rest.GET('/store/apis/{id}', { params: { path: { id } } }));
}

/** Those of the user and of their teams. An administrator's list holds everyone's. */
export function useOwnApplications(): Pick<UseQueryResult<Application[]>, 'data' | 'error' | 'refetch'> {
  const me = useMe();
  const enabled = useMay('subscriber');
  const read = (cursor?: string) => rest.GET('/applications', { params: { query: { cursor, limit: LARGEST_PAGE } } });
  const { data, error, refetch } = useAll(['applications'], read, { enabled });
  const owners = me ? [me.name, ...me.teams] : [];
  return { data: enabled ? data?.filter(({ owner }) => owners.includes(owner ?? '')) : [], error, refetch };
}

export function useSubscriptions(id: string): UseQueryResult<Subscription[]> {
  return useAll(['subscriptions', id], (cursor) => rest.GET('/applications/{id}/subscriptions', { params: { path: { id }, query: { cursor } } }));
}

export function subscribes(application: Application, api: StoreApi): boolean {
  return !!application.subscriptions?.some((each) => each.api === api.name && each.version === api.version);
}

export function useApplicationName(): (application: Application) => string {
  const me = useMe();
  return ({ name, owner }) => (owner === me?.name ? name : `${name} (${owner})`);
}
