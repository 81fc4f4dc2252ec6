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

const DEFAULT = 'default';

function Fields({ saved }: { saved?: Resource<'teams'> }): ReactNode {
  const accounts = [...useNames('users'), ...useNames('service-accounts')];
  if (saved?.name === DEFAULT) {
    return (
      <Card title="Team" description="Those who are in no other team belong to it without being listed. It can have no roles.">
        <NameFields fixed />
        <ListField path="members" label="Members" suggestions={accounts} hint="Users and service accounts that are in other teams, and work on its APIs too." />
      </Card>
    );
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
  builtIn: DEFAULT,
  blank: { name: '' },
  check: ({ roles }) => requireGivenRoles(roles, 'roles'),
  columns: [
    { header: 'Members', cell: ({ name, members = [] }) => <Names names={name === DEFAULT ? ['Those in no other team', ...members] : members} otherwise="None" /> },
    ROLES_COLUMN,
  ],
  Fields,
};
