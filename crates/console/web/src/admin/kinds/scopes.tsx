// Shared scopes: their columns and their form.
import type { ReactNode } from 'react';
import { ListField } from '../../form';
import { Card } from '../../ui/Card';
import type { Kind } from '../kind';
import { NameFields } from '../NameFields';
import { Names } from '../Names';
import { useRoleNames } from '../suggestions';

function Fields(): ReactNode {
  const roles = useRoleNames({ builtIn: true });
  return (
    <Card title="Scope">
      <NameFields hint="As tokens carry it, such as orders:audit." />
      <ListField path="roles" label="Roles" suggestions={roles} hint="The user, or else the application’s owner, needs one of these. With none, anyone may have the scope." />
    </Card>
  );
}

export const scopes: Kind<'scopes'> = {
  collection: 'scopes',
  title: 'Scopes',
  noun: 'scope',
  icon: 'tag',
  about: 'Shared OAuth 2 scopes, which any application may ask for.',
  invitation: 'Bind a scope to roles, and only their holders can call the operations that ask for it.',
  removal: 'Its roles no longer guard the operations that ask for it.',
  blank: { name: '' },
  columns: [{ header: 'Given to', cell: ({ roles }) => <Names names={roles} otherwise="Anyone" /> }],
  Fields,
};
