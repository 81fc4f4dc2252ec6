// An application's clients at outside issuers, whose tokens then count as its own.
import { useState } from 'react';
import type { ReactNode } from 'react';
import { FormDialog, SelectField, TextField } from '../../form';
import { byId, rest } from '../../rest/client';
import type { Schemas } from '../../rest/client';
import { useAll } from '../../rest/queries';
import { useMay } from '../../shell/site';
import { Button } from '../../ui/Button';
import { Card } from '../../ui/Card';
import { ConfirmButton } from '../../ui/Confirm';
import { ShownOnce } from '../../ui/Copy';
import { Loaded } from '../../ui/Loaded';
import { Table } from '../../ui/Table';
import type { Column } from '../../ui/Table';
import { Time } from '../../ui/Time';

type Client = Schemas['ShownExternalClient'];

export function ExternalClients({ id, sandbox }: { id: string; sandbox: boolean }): ReactNode {
  const query = useAll(['external-clients', id], (cursor) => rest.GET('/applications/{id}/external-clients', { params: { path: { id }, query: { cursor } } }));
  const known = useAll(['issuers'], (cursor) => rest.GET('/issuers', { params: { query: { cursor } } })).data ?? [];
  const isAdmin = useMay('admin');
  const [adding, setAdding] = useState(false);
  const [made, setMade] = useState<Client>();
  const issuers = known.filter((issuer) => issuer.registration || issuer.open_mapping || isAdmin);
  const rows = query.data?.filter((row) => !!row.sandbox === sandbox) ?? [];
  const issuerNamed = (name?: string) => known.find((issuer) => issuer.name === name);
  if (issuers.length === 0 && rows.length === 0) return null;

  const remove = (client: Client) => rest.DELETE('/applications/{id}/external-clients/{client}', { params: { path: { id, client: client.id } } });
  const columns: Column<Client>[] = [
    { header: 'Issuer', cell: (row) => row.issuer },
    { header: 'Client ID', cell: (row) => <code>{row.client_id}</code> },
    { header: 'Created', cell: (row) => <Time at={row.created_at} /> },
    {
      header: 'Actions',
      actions: true,
      cell: (row) => (
        <ConfirmButton label="Remove" small danger title="Remove this client?" action={() => remove(row)} done="Client removed">
          The gateway will refuse its tokens. If it was created from here, it is also deleted at {row.issuer}.
        </ConfirmButton>
      ),
    },
  ];
  return (
    <Card
      title="Clients at other issuers"
      description="For the APIs that take another issuer's tokens."
      actions={issuers.length > 0 && <Button icon="plus" onClick={() => setAdding(true)}>Create client</Button>}
    >
      <Loaded query={query}>{() => rows.length > 0 && <Table label="Clients at other issuers" rows={rows} columns={columns} />}</Loaded>
      {adding && (
        <FormDialog
          title="New client at an issuer"
          submit="Create"
          initial={{ issuer: issuers[0]?.name ?? '', sandbox }}
          save={(edit) => rest.POST('/applications/{id}/external-clients', { ...byId(id), ...edit })}
          onDone={setMade}
          onClose={() => setAdding(false)}
        >
          {({ issuer: name }) => {
            const issuer = issuerNamed(name);
            const hint = issuer?.registration ? 'Leave it empty to register a new client there.' : 'Of a client that you already have there.';
            return (
              <>
                <SelectField path="issuer" label="Issuer" required options={issuers.map((each) => each.name)} hint={issuer?.description ?? issuer?.issuer} />
                {(issuer?.open_mapping || isAdmin) && <TextField path="client_id" label="Existing client ID" mono required={!issuer?.registration} hint={hint} />}
              </>
            );
          }}
        </FormDialog>
      )}
      {made?.client_secret && (
        <ShownOnce
          title={`Your new client at ${made.issuer}`}
          values={{ Issuer: issuerNamed(made.issuer)?.issuer, 'Client ID': made.client_id, 'Client secret': made.client_secret }}
          onClose={() => setMade(undefined)}
        />
      )}
    </Card>
  );
}
