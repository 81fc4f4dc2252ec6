// The names of the other resources that an API's fields can refer to.
import { rest } from '../../rest/client';
import { LARGEST_PAGE, useAll } from '../../rest/queries';

type Collection = '/teams' | '/environments' | '/issuers' | '/secrets' | '/certificates' | '/sequences';

/** Every field of a long form may ask, so one read serves them for a while. */
export const CHOICES_FRESH = { staleTime: 30_000 };

export function everyPage(cursor?: string): { params: { query: { cursor?: string; limit: number } } } {
  return { params: { query: { cursor, limit: LARGEST_PAGE } } };
}

/** With a `team`, only those that its APIs may use. */
export function useNames(collection: Collection, team?: string | null): string[] {
  type Page = { items: { name: string; team?: string | null }[]; next?: string | null };
  const { data = [] } = useAll<Page>([collection], (cursor) => rest.GET(collection, everyPage(cursor)), CHOICES_FRESH);
  return data.filter((each) => !team || each.team === team || each.team === 'default').map(({ name }) => name);
}
