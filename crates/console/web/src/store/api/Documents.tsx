// The guides that an API's publisher wrote.
import type { ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';
import { byId, rest } from '../../rest/client';
import { useRead } from '../../rest/queries';
import { Card } from '../../ui/Card';
import { Empty } from '../../ui/Empty';
import { Loaded } from '../../ui/Loaded';
import { Markdown } from '../../ui/Markdown';
import type { StoreApi } from '../subscriptions';

export function Documents({ api }: { api: StoreApi }): ReactNode {
  const query = useRead(['store-documents', api.id], () => rest.GET('/store/apis/{id}/documents', byId(api.id)));
  const wanted = useSearchParams()[0].get('title');
  return (
    <Loaded query={query}>
      {({ items }) => {
        const shown = items.find(({ title }) => title === wanted) ?? items[0];
        if (!shown) return <Empty icon="file" title="No documents">The publisher has not written any for this API.</Empty>;
        return (
          <div className="documents">
            <nav aria-label="Documents">
              {items.map(({ title }) => (
                <Link key={title} to={`?title=${encodeURIComponent(title)}`} aria-current={title === shown.title ? 'page' : undefined}>{title}</Link>
              ))}
            </nav>
            <Card><Markdown text={shown.content} /></Card>
          </div>
        );
      }}
    </Loaded>
  );
}
