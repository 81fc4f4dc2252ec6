// The Store's front page: search, tags, and a card for each API.
import { useState } from 'react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { rest } from '../rest/client';
import type { Item } from '../rest/client';
import { usePaged, useRead } from '../rest/queries';
import { useAccountLink, useMay, useSite } from '../shell/site';
import { useTitle } from '../shell/useTitle';
import { ApiLogo } from '../ui/ApiLogo';
import { Badge, StatusBadge } from '../ui/Badge';
import { LinkButton } from '../ui/Button';
import { Empty } from '../ui/Empty';
import { PagedList } from '../ui/Loaded';
import { SearchBox, useQueryParameter } from '../ui/SearchBox';
import { AverageRating } from './AverageRating';

const PAGE = 24;
const FEW_TAGS = 10;
const TAGS_ON_A_CARD = 3;

function ApiCard({ api }: { api: Item<'/store/apis'> }): ReactNode {
  return (
    <article className="card api-card">
      <div className="row nowrap">
        <ApiLogo name={api.name} src={api.logo} size={44} />
        <div className="grow">
          <h2><Link to={`/store/apis/${api.id}`}>{api.name}</Link></h2>
          <p className="muted small">Version {api.version}</p>
        </div>
        {api.state !== 'published' && <StatusBadge status={api.state} />}
      </div>
      <p className="api-card-summary">{api.summary}</p>
      <div className="row nowrap">
        <div className="row grow">{api.tags.slice(0, TAGS_ON_A_CARD).map((tag) => <Badge key={tag}>{tag}</Badge>)}</div>
        <AverageRating rating={api.rating} />
      </div>
    </article>
  );
}

function Tags({ chosen, onChoose }: { chosen: string; onChoose: (tag: string) => void }): ReactNode {
  const [all, setAll] = useState(false);
  const tags = useRead(['store-tags'], () => rest.GET('/store/tags')).data?.items ?? [];
  const shown = tags.toSorted((one, other) => other.count - one.count).filter(({ name }, index) => all || index < FEW_TAGS || name === chosen);
  if (tags.length === 0 && !chosen) return null;
  return (
    <div className="row" role="group" aria-label="Tags">
      <button type="button" className="chip" aria-pressed={!chosen} onClick={() => onChoose('')}>All</button>
      {shown.map(({ name, count }) => (
        <button key={name} type="button" className="chip" aria-pressed={name === chosen} onClick={() => onChoose(name === chosen ? '' : name)}>
          {name} <span>{count}</span>
        </button>
      ))}
      {shown.length < tags.length && <button type="button" className="chip" onClick={() => setAll(true)}>More tags…</button>}
    </div>
  );
}

function NoApis(): ReactNode {
  const { me } = useSite();
  const signIn = useAccountLink('sign-in');
  const publishes = useMay('creator', 'publisher');
  const action = publishes ? <LinkButton to="/publisher" variant="primary">Publish an API</LinkButton> : !me && <LinkButton to={signIn}>Sign in</LinkButton>;
  return <Empty icon="box" title="No APIs here yet" action={action}>{me ? 'APIs show here once they are published.' : 'Some may show once you have signed in.'}</Empty>;
}

export function FrontPage(): ReactNode {
  const site = useSite();
  const [q, setQ] = useQueryParameter('q');
  const [tag, setTag] = useQueryParameter('tag');
  const query = { q: q || undefined, tag: tag || undefined, limit: PAGE };
  const apis = usePaged(['store-apis', query], (cursor) => rest.GET('/store/apis', { params: { query: { ...query, cursor } } }));
  const noMatch = <Empty icon="search" title="No API matches" action={<LinkButton to="/store">Show all APIs</LinkButton>}>Try fewer words, or another tag.</Empty>;
  useTitle();
  return (
    <>
      <div className="hero">
        <h1>{site.name}</h1>
        <p>{site.tagline}</p>
        <SearchBox label="Search APIs" value={q} onChange={setQ} />
      </div>
      <div className="page">
        <Tags chosen={tag} onChoose={setTag} />
        <PagedList list={apis} empty={q || tag ? noMatch : <NoApis />}>
          {(items) => <div className="grid">{items.map((api) => <ApiCard key={api.id} api={api} />)}</div>}
        </PagedList>
      </div>
    </>
  );
}
