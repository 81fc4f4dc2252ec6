// Where an API's calls go: for production and sandbox credentials, by name, and in each environment.
import { useState } from 'react';
import type { KeyboardEvent, ReactNode } from 'react';
import { CheckboxField, FieldGroup, ListField, useField, useValue, Within } from '../../form';
import type { FieldProps } from '../../form';
import type { Schemas } from '../../rest/client';
import { Button, IconButton } from '../../ui/Button';
import { Card } from '../../ui/Card';
import { Disclosure } from '../../ui/Disclosure';
import { useNames } from '../api/choices';
import type { Api } from '../api/draft';
import { DraftForm } from '../api/DraftForm';
import { OptionalPart } from '../fields/shapes';
import { BackendFields } from './BackendFields';

function NamedBackends({ path, label, hint }: FieldProps): ReactNode {
  const field = useField<Record<string, Schemas['Backend']>>(path);
  const [typed, setTyped] = useState('');
  const backends = field.value ?? {};
  const name = typed.trim();
  const isNew = !!name && !Object.hasOwn(backends, name);
  const add = () => {
    if (isNew) field.set({ ...backends, [name]: {} });
    setTyped('');
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== 'Enter') return;
    event.preventDefault();
    add();
  };
  const remove = (gone: string) => field.set(Object.fromEntries(Object.entries(backends).filter(([each]) => each !== gone)));
  return (
    <FieldGroup field={field} label={label} hint={hint}>
      <Within path={path}>
        {Object.keys(backends).map((each) => (
          <div key={each} className="form-row" role="group" aria-label={`Backend ${each}`}>
            <div className="stack grow"><strong className="mono">{each}</strong><Within path={[each]} keep><BackendFields named /></Within></div>
            <IconButton icon="trash" label={`Remove backend ${each}`} onClick={() => remove(each)} />
          </div>
        ))}
      </Within>
      <div className="row nowrap publisher-adder">
        <input aria-label="Name of a new backend" placeholder="Name" value={typed} onChange={(event) => setTyped(event.target.value)} onKeyDown={onKeyDown} />
        <Button icon="plus" disabled={!isNew} onClick={add}>Add</Button>
      </div>
    </FieldGroup>
  );
}

function Overrides(): ReactNode {
  const [{ deploy, ...overrides } = {}] = useValue<Schemas['Placement']>([]);
  return (
    <Disclosure summary="What differs here" open={deploy === false || Object.keys(overrides).length > 0} className="publisher-nested">
      <ListField path="hosts" label="Hosts" hint="In the place of the API's own." />
      <OptionalPart path="backend" label="Its own production backend"><div className="stack publisher-nested"><BackendFields /></div></OptionalPart>
      <OptionalPart path="sandbox_backend" label="Its own sandbox backend"><div className="stack publisher-nested"><BackendFields /></div></OptionalPart>
      <NamedBackends path="backends" label="Named backends" hint="Each takes the place of the API's backend of that name." />
      <NamedBackends path="sandbox_backends" label="Named sandbox backends" />
      <CheckboxField path="deploy" label="Follows the draft" fallback hint="If not, apply and import leave it alone, and it changes only when you deploy or promote to it." />
    </Disclosure>
  );
}

function Environments(): ReactNode {
  const [listed = {}] = useValue<Api['environments']>('environments');
  const names = [...new Set([...useNames('/environments'), ...Object.keys(listed)])];
  return (
    <Within path="environments" keep>
      {names.map((name) => (
        <div key={name} className="stack tight" role="group" aria-label={`Environment ${name}`}>
          <OptionalPart path={[name]} label={name}><Overrides /></OptionalPart>
        </div>
      ))}
    </Within>
  );
}

export function Backends({ api }: { api: Api }): ReactNode {
  return (
    <DraftForm api={api}>
      <Card title="Production">
        <OptionalPart path="backend" label="Send calls to a backend" hint="A prototype needs none, and nor does an API whose policies answer."><BackendFields /></OptionalPart>
      </Card>
      <Card title="Sandbox">
        <OptionalPart path="sandbox_backend" label="Offer a sandbox" hint="Calls with sandbox credentials go here, and never to production."><BackendFields /></OptionalPart>
      </Card>
      <Card title="Named backends" description="More of them, for policies to choose or call.">
        <NamedBackends path="backends" label="For production credentials" />
        <NamedBackends path="sandbox_backends" label="For sandbox credentials" />
      </Card>
      <Card title="Environments" description="The sets of gateways that this API is meant for. Each may have backends and hosts of its own.">
        <Environments />
      </Card>
    </DraftForm>
  );
}
