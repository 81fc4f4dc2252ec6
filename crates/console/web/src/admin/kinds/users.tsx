// Users: their columns and their form.
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { TextField } from '../../form';
import { useAll } from '../../rest/queries';
import { useSite } from '../../shell/site';
import { Badge } from '../../ui/Badge';
import { Card } from '../../ui/Card';
import { Loaded } from '../../ui/Loaded';
import { Notice } from '../../ui/Notice';
import { Table } from '../../ui/Table';
import { callsOf, pageOf } from '../kind';
import type { Kind, Resource } from '../kind';
import { NameFields } from '../NameFields';
import { requireGivenRoles } from '../roleNames';
import { ROLES_COLUMN, RolesField } from '../RolesField';
import { UserAccess } from './UserAccess';

function Fields({ saved }: { saved?: Resource<'users'> }): ReactNode {
  const issuer = saved?.meta.issuer;
  const takesPassword = useSite().local_sign_in && !saved;
  return (
    <>
      {issuer && <Notice>This user signs in through {issuer}. Each sign-in sets their profile again, and the roles and teams that its groups stand for.</Notice>}
      <Card title="Profile">
        <NameFields hint="What they sign in with." />
        <div className="fields">
          <TextField path="full_name" label="Full name" />
          <TextField path="email" label="Email" inputMode="email" hint="For password resets and notices." />
          {takesPassword && <TextField path="password" label="Password" type="password" hint="At least 8 characters. With none, give them a reset link." />}
        </div>
      </Card>
      <Card title="Roles" description="They also hold the roles of their teams."><RolesField /></Card>
    </>
  );
}

function Memberships({ saved }: { saved: Resource<'users'> }): ReactNode {
  const query = useAll(['admin', 'teams'], (cursor) => callsOf('teams').list({ cursor, limit: 1000 }));
  return (
    <Card title="Teams">
      <Loaded query={query}>
        {(teams) => {
          const rows = teams.filter((team) => team.members?.includes(saved.name));
          if (rows.length === 0) return <p className="muted">Listed in no team, and so in default. Add them on <Link to={pageOf('teams')}>a team’s page</Link>.</p>;
          return (
            <Table
              label="Teams"
              rows={rows}
              columns={[
                { header: 'Team', cell: ({ id, name }) => <Link to={pageOf('teams', id)}>{name}</Link> },
                ROLES_COLUMN,
              ]}
            />
          );
        }}
      </Loaded>
    </Card>
  );
}

export const users: Kind<'users'> = {
  collection: 'users',
  title: 'Users',
  noun: 'user',
  icon: 'user',
  about: 'The people who can sign in, and what each may do.',
  removal: 'They are signed out and leave their teams. To keep them out for a while, lock them instead.',
  blank: { name: '', roles: ['subscriber'] },
  check: ({ roles }) => requireGivenRoles(roles, 'roles'),
  columns: [
    { header: 'Person', cell: ({ full_name, email }) => (full_name || email) && <div className="admin-name">{full_name}<p className="muted">{email}</p></div> },
    ROLES_COLUMN,
  ],
  badges: ({ locked, meta }) => <>{locked && <Badge tone="danger">Locked</Badge>}{meta.issuer && <Badge tone="info">via {meta.issuer}</Badge>}</>,
  Fields,
  Actions: UserAccess,
  Related: Memberships,
};
