// Environments: their columns and their form.
import type { ReactNode } from 'react';
import { Card } from '../../ui/Card';
import { Time } from '../../ui/Time';
import type { Kind, Resource } from '../kind';
import { NameFields } from '../NameFields';

const DEFAULT = 'default';

function Fields({ saved }: { saved?: Resource<'environments'> }): ReactNode {
  return <Card title="Environment"><NameFields fixed={saved?.name === DEFAULT} hint="Its gateways name it in their settings." /></Card>;
}

export const environments: Kind<'environments'> = {
  collection: 'environments',
  title: 'Environments',
  noun: 'environment',
  icon: 'server',
  about: 'Sets of gateways that APIs are deployed to, such as staging and production.',
  removal: 'Nothing can be deployed to it afterwards. An environment that is in use is not deleted.',
  builtIn: DEFAULT,
  blank: { name: '' },
  columns: [{ header: 'Created', cell: ({ meta }) => <Time at={meta.created_at} /> }],
  Fields,
};
