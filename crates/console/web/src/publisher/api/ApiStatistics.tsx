// One API's statistics, and the calls that its soft limits have let pass.
import type { ReactNode } from 'react';
import { rest } from '../../rest/client';
import type { Item } from '../../rest/client';
import { usePaged } from '../../rest/queries';
import { Card } from '../../ui/Card';
import { PagedList } from '../../ui/Loaded';
import { countText } from '../../ui/quantities';
import { Table } from '../../ui/Table';
import type { Column } from '../../ui/Table';
import { stepText } from '../../usage/charts/axes';
import Statistics from '../../usage/Statistics';
import type { Api } from './draft';

const COLUMNS: Column<Item<'/apis/{id}/excess'>>[] = [
  { header: 'Day', cell: ({ day }) => stepText(day, 'day') },
  { header: 'Application', cell: ({ application }) => <div className="plain-text">{application ?? <span className="muted">Anonymous callers</span>}</div> },
  { header: 'Limit', cell: ({ limit }) => <code>{limit}</code> },
  { header: 'Calls', numeric: true, cell: ({ calls }) => countText(calls) },
];

function Excess({ id }: { id: string }): ReactNode {
  const list = usePaged(['excess', id], (cursor) => rest.GET('/apis/{id}/excess', { params: { path: { id }, query: { cursor, limit: 20 } } }));
  if (!list.data?.length && !list.error) return null;
  return (
    <Card title="Beyond soft limits" description="Calls that a soft limit let pass, by day in UTC. The filters above do not apply.">
      <PagedList list={list} empty={null}>{(rows) => <Table label="Beyond soft limits" rows={rows} columns={COLUMNS} />}</PagedList>
    </Card>
  );
}

export default function ApiStatistics({ api }: { api: Api }): ReactNode {
  return <><Statistics api={api.id} /><Excess id={api.id} /></>;
}
