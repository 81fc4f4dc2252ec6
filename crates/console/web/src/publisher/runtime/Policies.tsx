// The policies that run on every call to an API.
import type { ReactNode } from 'react';
import { Card } from '../../ui/Card';
import type { Api } from '../api/draft';
import { DraftForm } from '../api/DraftForm';
import { FLOWS, FlowField } from '../policies/FlowField';

export function Policies({ api }: { api: Api }): ReactNode {
  return (
    <DraftForm api={api}>
      <p className="muted">Policies change every call on its way through, from top to bottom. Their texts may hold expressions, such as <code>{'${app.name}'}</code>.</p>
      {FLOWS.map((flow) => <Card key={flow}><FlowField flow={flow} /></Card>)}
    </DraftForm>
  );
}
