// The controls that choose who a trial call comes from.
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Button } from '../../ui/Button';
import { Notice } from '../../ui/Notice';
import { Segmented } from '../../ui/Tabs';
import { useApplicationName, useSubscriptions } from '../subscriptions';
import type { Application, StoreApi } from '../subscriptions';
import { SCHEME_NAMES } from './access';
import { SubscribeButton } from './Subscribe';
import type { TrialCredential } from './useTrialCredential';

const HOLDUPS: Record<string, string> = {
  pending: 'The subscription is waiting for approval',
  rejected: 'The subscription was rejected',
  blocked: 'The subscription is blocked',
};

function Holdup({ api, application }: { api: StoreApi; application: Application }): ReactNode {
  const subscription = useSubscriptions(application.id).data?.find((each) => each.api_id === api.id);
  const title = subscription && HOLDUPS[subscription.status];
  return title && <Notice tone="warning" title={title}>{subscription.reason ?? 'The gateway refuses its calls for now.'}</Notice>;
}

export function TrialCredentials({ api, credential }: { api: StoreApi; credential: TrialCredential }): ReactNode {
  const { schemes, scheme, applications, application, make } = credential;
  const nameOf = useApplicationName();
  const making = useMutation({ mutationFn: async () => make?.() });
  if (scheme === 'none') return <p className="hint">This operation needs no credentials.</p>;
  const noun = scheme === 'oauth2' ? 'token' : 'key';
  const advice = make ? `Leave it empty, and Send makes a short-lived test ${noun}.` : `Paste a ${noun} that this API accepts.`;
  return (
    <div className="stack trial-credentials" role="group" aria-label="Credentials">
      {applications?.length === 0 && <Notice action={<SubscribeButton api={api} small />}>None of your applications subscribes to this API.</Notice>}
      {application && (
        <>
          <div className="field">
            <label htmlFor="trial-application">Application</label>
            <select id="trial-application" value={application.id} onChange={(event) => credential.setApplication(event.target.value)}>
              {applications?.map((each) => <option key={each.id} value={each.id}>{nameOf(each)}</option>)}
            </select>
          </div>
          <Holdup api={api} application={application} />
        </>
      )}
      {(schemes.length > 1 || (make && api.has_sandbox)) && (
        <div className="row">
          {schemes.length > 1 && (
            <Segmented label="Kind of credential" options={schemes} value={scheme} onChange={credential.setScheme} names={SCHEME_NAMES} />
          )}
          {make && api.has_sandbox && (
            <Segmented label="Backend" options={['Production', 'Sandbox']} value={credential.sandbox ? 'Sandbox' : 'Production'} onChange={(kind) => credential.setSandbox(kind === 'Sandbox')} />
          )}
        </div>
      )}
      {scheme === 'mutual-tls' ? <p className="hint">A client certificate cannot be sent from this page. Use the code instead.</p> : (
        <div className="field">
          <label htmlFor="trial-credential">{SCHEME_NAMES[scheme]}</label>
          <div className="row nowrap">
            <input id="trial-credential" className="mono" autoComplete="off" spellCheck={false} value={credential.text} onChange={(event) => credential.paste(event.target.value)} />
            {make && <Button busy={making.isPending} onClick={() => making.mutate()}>Get a test {noun}</Button>}
          </div>
          {making.error ? <p className="field-error" role="alert">{making.error.message}</p> : <p className="hint">{advice}</p>}
        </div>
      )}
    </div>
  );
}
