// Names for a field to suggest. Any other name may still be typed, so one page of them is enough.
import { rest } from '../rest/client';
import { useRead } from '../rest/queries';
import { callsOf } from './kind';
import type { Collection } from './kind';

export function useNames(collection: Collection): string[] {
  const query = useRead(['admin', 'names', collection], () => callsOf(collection).list({ limit: 200 }));
  return query.data?.items.map(({ name }) => name) ?? [];
}

export function useRoleNames({ builtIn }: { builtIn: boolean }): string[] {
  const roles = useRead(['admin', 'roles'], () => rest.GET('/roles')).data?.items ?? [];
  return roles.filter((role) => builtIn || !role.built_in).map(({ name }) => name);
}
