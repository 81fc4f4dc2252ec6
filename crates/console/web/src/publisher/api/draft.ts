// An API as its publisher reads and saves it, and what follows from its fields.
import { useQuery } from '@tanstack/react-query';
import type { UseQueryResult } from '@tanstack/react-query';
import { byId, data, exactly, Problem, rest, REST_ROOT } from '../../rest/client';
import type { Call, Reply, Schemas } from '../../rest/client';
import { AS_READ } from '../../rest/queries';

export type Api = Reply<'/apis/{id}'>;

/** Every save sends the policies back, so the numbers in their templates stay as they are written. */
export function readApi(id: string): Call<Api> {
  return exactly(rest.GET('/apis/{id}', { ...byId(id), parseAs: 'text' }));
}

/** Reads something that is saved under the API's tag. The API comes first, so its tag is never newer than the content. */
export function useWithTag<T>(id: string, name: string, read: (api: Api) => Promise<T>): UseQueryResult<{ api: Api; content: T }> {
  const queryFn = async () => {
    const api = await data(readApi(id));
    return { api, content: await read(api) };
  };
  return useQuery({ queryKey: ['with-tag', name, id], queryFn, gcTime: 0, ...AS_READ });
}

export function saveDraft({ body, headers }: { body: Api; headers: Record<string, string> }): Call<Api> {
  // Without `openapi: true`, a change of operations would drop the definition.
  return rest.PUT('/apis/{id}', { ...byId(body.id), headers, body: { openapi: body.meta.definition ? true : undefined, ...body } });
}

/** For a form over one item of the manifest, such as `documents[2]`: problems get the paths that its fields have. */
export function problemsWithin(item: string): (error: unknown) => never {
  return (error) => {
    const { field, status, message } = Problem.from(error);
    if (field !== item && !field?.startsWith(`${item}.`)) throw error;
    throw new Problem({ status, detail: message, field: field.slice(item.length + 1) || undefined });
  };
}

export function pageOf({ id }: { id: string }, page?: string): string {
  return `/publisher/apis/${id}${page ? `/${page}` : ''}`;
}

export function logoOf({ id, meta }: Api): string | undefined {
  return meta.logo ? `${REST_ROOT}/apis/${id}/logo?digest=${meta.logo}` : undefined;
}

export function basePath({ context, version }: Pick<Api, 'context' | 'version'>): string {
  return context.includes('{version}') ? context.replace('{version}', version) : `${context.replace(/\/$/, '')}/${version}`;
}

export function stateOf(api: Api): Schemas['State'] {
  return api.state ?? 'created';
}

export function isServed(api: Api): boolean {
  return !['created', 'retired'].includes(stateOf(api));
}

export function deploymentsOf(api: Api): Schemas['Deployed'][] {
  return api.meta.deployments ?? [];
}

/** The environments that follow the draft, and do not have it yet. */
export function lagging(api: Api): string[] {
  const hasDraft = (name: string) => deploymentsOf(api).some(({ environment, latest }) => environment === name && latest);
  return Object.entries(api.environments ?? {}).filter(([name, { deploy }]) => deploy !== false && !hasDraft(name)).map(([name]) => name);
}

/** What to call a draft that gateways do not have. */
export function undeployed(api: Api): string | undefined {
  const deployments = deploymentsOf(api);
  if (deployments.length === 0) return 'Not deployed';
  return lagging(api).length > 0 || !deployments.some(({ latest }) => latest) ? 'Undeployed edits' : undefined;
}
