// Plans: their columns and their form.
import type { ReactNode } from 'react';
import { BurstFields, LimitsField } from '../../form';
import { Card } from '../../ui/Card';
import { planText } from '../../ui/limitText';
import type { Kind, Resource } from '../kind';
import { NameFields } from '../NameFields';

const UNLIMITED = 'Unlimited';

function Fields({ saved }: { saved?: Resource<'plans'> }): ReactNode {
  return (
    <>
      <Card title="Plan">
        <NameFields fixed={saved?.name === UNLIMITED} hint="Consumers see it in the Store." />
        <LimitsField path="limits" label="Limits" hint="All of them hold together, for each subscription. With none, the plan is unlimited." />
      </Card>
      <Card title="Burst" description="Keeps a subscriber from spending its whole quota at once. Each node counts by itself.">
        <div className="fields"><BurstFields /></div>
      </Card>
    </>
  );
}

export const plans: Kind<'plans'> = {
  collection: 'plans',
  title: 'Plans',
  noun: 'plan',
  icon: 'gauge',
  about: 'How much a subscription may call. Publishers choose which plans an API offers.',
  removal: 'APIs can no longer offer it. A plan that is in use is not deleted.',
  builtIn: UNLIMITED,
  blank: { name: '', limits: [{ requests: 1000, per: '1m' }] },
  columns: [{ header: 'Limits', cell: planText }],
  Fields,
};
