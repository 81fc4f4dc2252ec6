// The roles, what each may do, and who holds it.
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { rest } from '../rest/client';
import { useAll, useRead } from '../rest/queries';
import { Badge } from '../ui/Badge';
import { Card } from '../ui/Card';
import { Loaded } from '../ui/Loaded';
import { PageHeader } from '../ui/PageHeader';
import { Table } from '../ui/Table';
import { callsOf, pageOf } from './kind';
import { Names } from './Names';
import { POWERS } from './RolesField';

function powersOf(role: string): string {
  return POWERS.get(role) ?? 'Nothing by itself. A scope, or an API’s visibility, can ask for it.';
}

export function Roles(): ReactNode {
  const query = useRead(['admin', 'roles'], () => rest.GET('/roles'));
  return (
    <>
      <PageHeader title="Roles" description="Four are built in. To make one of your own, give it to a user, a team or a service account." />
      <Loaded query={query}>
        {({ items }) => (
          <Table
            label="Roles"
            rows={items.toSorted((one, other) => Number(other.built_in) - Number(one.built_in))}
            rowKey={(role) => role.name}
            columns={[
              {
                header: 'Role',
                cell: ({ name, built_in }) => (
                  <div className="row admin-name"><Link to={`/admin/roles/${encodeURIComponent(name)}`}>{name}</Link>{built_in && <Badge>Built in</Badge>}</div>
                ),
              },
              { header: 'May do', cell: ({ name }) => powersOf(name) },
              { header: 'Holders', cell: ({ holders }) => holders.toLocaleString('en') },
            ]}
          />
        )}
      </Loaded>
    </>
  );
}

export function Role(): ReactNode {
  const { role = '' } = useParams();
  return (
    <>
      <PageHeader title={role} description={powersOf(role)} back={{ to: '/admin/roles', label: 'Roles' }} badges={POWERS.has(role) && <Badge>Built in</Badge>} />
      <Holders role={role} collection="users" title="Users" />
      <Holders role={role} collection="teams" title="Teams" description="Every member holds it too." />
      <Holders role={role} collection="service-accounts" title="Service accounts" />
    </>
  );
}

interface HoldersProps {
  role: string;
  collection: 'users' | 'teams' | 'service-accounts';
  title: string;
  description?: string;
}

function Holders({ role, collection, title, description }: HoldersProps): ReactNode {
  const query = useAll(['admin', collection], (cursor) => callsOf(collection).list({ cursor, limit: 1000 }));
  return (
    <Card title={title} description={description}>
      <Loaded query={query}>
        {(all) => {
          const rows = all.filter((holder) => holder.roles?.includes(role));
          if (rows.length === 0) return <p className="muted">None has been given this role.</p>;
          return (
            <Table
              label={title}
              rows={rows}
              columns={[
                { header: 'Name', cell: ({ id, name }) => <Link to={pageOf(collection, id)}>{name}</Link> },
                { header: 'Other roles', cell: ({ roles }) => <Names names={roles?.filter((other) => other !== role)} /> },
              ]}
            />
          );
        }}
      </Loaded>
    </Card>
  );
}
