// Teams: their columns and their form.
import type { ReactNode } from 'react';
import { ListField } from '../../form';
import { Card } from '../../ui/Card';
import type { Kind, Resource } from '../kind';
import { NameFields } from '../NameFields';
import { Names } from '../Names';
import { requireGivenRoles } from '../roleNames';
import { ROLES_COLUMN, RolesField } from '../RolesField';
import { useNames } from '../suggestions';

const EVERYONE = 'default';

function Fields({ saved }: { saved?: Resource<'teams'> }): ReactNode {
  const accounts = [...useNames('users'), ...useNames('service-accounts')];
  if (saved?.name === EVERYONE) {
    return <Card title="Team" description="Every creator and publisher may work on its APIs, so it takes no members and no roles."><NameFields fixed /></Card>;
  }
  return (
    <>
      <Card title="Team">
        <NameFields />
        <ListField path="members" label="Members" suggestions={accounts} hint="Users and service accounts. They share the team’s APIs and applications." />
      </Card>
      <Card title="Roles" description="Held by every member, and by the team as an owner of applications."><RolesField /></Card>
    </>
  );
}

export const teams: Kind<'teams'> = {
  collection: 'teams',
  title: 'Teams',
  noun: 'team',
  icon: 'users',
  about: 'People who own APIs and applications together.',
  removal: 'Its members lose the roles that it gave them.',
  builtIn: EVERYONE,
  blank: { name: '' },
  check: ({ roles }) => requireGivenRoles(roles, 'roles'),
  columns: [
    { header: 'Members', cell: ({ name, members }) => <Names names={members} otherwise={name === EVERYONE ? 'Everyone' : 'None'} /> },
    ROLES_COLUMN,
  ],
  Fields,
};
