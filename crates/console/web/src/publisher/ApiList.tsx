// The APIs that the user works on.
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { rest } from '../rest/client';
import type { Schemas } from '../rest/client';
import { usePaged } from '../rest/queries';
import { ApiLogo } from '../ui/ApiLogo';
import { Badge, StatusBadge } from '../ui/Badge';
import { Button, LinkButton } from '../ui/Button';
import { Empty } from '../ui/Empty';
import { PagedList } from '../ui/Loaded';
import { PageHeader } from '../ui/PageHeader';
import { SearchBox, useQueryParameter } from '../ui/SearchBox';
import { Table } from '../ui/Table';
import type { Column } from '../ui/Table';
import { Time } from '../ui/Time';
import { basePath, logoOf, pageOf, stateOf, undeployed } from './api/draft';
import type { Api } from './api/draft';
import { STATES } from './api/Lifecycle';
import { Refusal, useRefusals } from './api/permissions';

const PAGE = 25;

const COLUMNS: Column<Api>[] = [
  {
    header: 'API',
    cell: (api) => (
      <div className="row nowrap">
        <ApiLogo name={api.name} src={logoOf(api)} size={34} />
        <div className="grow"><Link to={pageOf(api)}>{api.name}</Link><div className="muted"><code>{basePath(api)}</code></div></div>
      </div>
    ),
  },
  { header: 'Version', cell: (api) => api.version },
  { header: 'State', cell: (api) => <div className="row"><StatusBadge status={stateOf(api)} />{undeployed(api) && <Badge tone="warning">{undeployed(api)}</Badge>}</div> },
  { header: 'Team', cell: (api) => api.team },
  { header: 'Changed', cell: (api) => <Time at={api.meta.updated_at} /> },
];

export function ApiList(): ReactNode {
  const { edit } = useRefusals();
  const [q, setQ] = useQueryParameter('q');
  const [wanted, setState] = useQueryParameter('state');
  const state = Object.hasOwn(STATES, wanted) ? (wanted as Schemas['State']) : undefined;
  const list = usePaged(['drafts', q, state], (cursor) => rest.GET('/apis', { params: { query: { q: q || undefined, state, cursor, limit: PAGE } } }));
  const create = (label: string) => (edit ? <Button icon="plus" disabled title={edit}>{label}</Button> : <LinkButton to="/publisher/new" variant="primary" icon="plus">{label}</LinkButton>);
  const empty = q || state ? (
    <Empty icon="search" title="No API matches" action={<LinkButton to="/publisher">Show all APIs</LinkButton>}>Try other words, or another state.</Empty>
  ) : (
    <Empty icon="box" title="No APIs yet" action={!edit && create('Create your first API')}>
      {edit ? "Those that your teams' creators make will be listed here." : 'Start from an OpenAPI file, a URL or nothing. It stays private until it is published.'}
    </Empty>
  );
  return (
    <>
      <PageHeader title="APIs" description="Design, deploy and publish the APIs of your teams." actions={<><Refusal reason={edit} />{create('New API')}</>} />
      <div className="row">
        <SearchBox label="Search APIs" value={q} onChange={setQ} />
        <select aria-label="State" value={state ?? ''} onChange={(event) => setState(event.target.value)}>
          <option value="">Any state</option>
          {Object.keys(STATES).map((name) => <option key={name} value={name}>{name.charAt(0).toUpperCase() + name.slice(1)}</option>)}
        </select>
      </div>
      <PagedList list={list} empty={empty}>{(apis) => <Table label="APIs" rows={apis} columns={COLUMNS} />}</PagedList>
    </>
  );
}
