// An application's credentials for production or for the sandbox.
import type { ReactNode } from 'react';
import { useSite } from '../../shell/site';
import { Card } from '../../ui/Card';
import { CopyValue } from '../../ui/Copy';
import { Notice } from '../../ui/Notice';
import type { Application } from '../subscriptions';
import { Credentials } from './Credentials';
import { ExternalClients } from './ExternalClients';

export function Keys({ application, sandbox }: { application: Application; sandbox: boolean }): ReactNode {
  const clientId = sandbox ? application.meta.sandbox_client_id : application.meta.client_id;
  const values = { 'Client ID': clientId ?? '', 'Token URL': useSite().token_url };
  const holder = { id: application.id, sandbox };
  return (
    <>
      {sandbox && <Notice>Calls with these keys go to an API's sandbox backend, if it has one.</Notice>}
      <Card title="OAuth 2 client" description={application.public && 'It is a public client, so it has no secret.'}>
        <div className="fields">
          {Object.entries(values).map(([label, text]) => <div key={label} className="field"><span className="label">{label}</span><CopyValue text={text} label={label} /></div>)}
        </div>
      </Card>
      {!application.public && <Credentials kind="secrets" {...holder} />}
      <Credentials kind="api-keys" {...holder} />
      <Credentials kind="certificates" {...holder} />
      <ExternalClients {...holder} />
    </>
  );
}
