// Tries an API through the real gateway, and shows the same call as code.
import type { ReactNode } from 'react';
import { byId, rest } from '../../rest/client';
import { useAccountLink, useMe } from '../../shell/site';
import type { TrialRequest } from '../../trial/request';
import { routeToTry, Trial } from '../../trial/Trial';
import { LinkButton } from '../../ui/Button';
import { Spinner } from '../../ui/Loaded';
import { Notice } from '../../ui/Notice';
import { useQueryParameter } from '../../ui/SearchBox';
import type { StoreApi } from '../subscriptions';
import { useDefinition } from './definition';
import { SnippetCard } from './SnippetCard';
import { TrialCredentials } from './TrialCredentials';
import { useTrialCredential } from './useTrialCredential';

export function TryTab({ api }: { api: StoreApi }): ReactNode {
  const definition = useDefinition(api);
  const [chosen, choose] = useQueryParameter('operation');
  const operation = routeToTry(api.operations, chosen);
  const credential = useTrialCredential(api, operation);
  const signIn = useAccountLink('sign-in');
  const mayTry = !!useMe() || api.open;
  const send = async (request: TrialRequest) => {
    const headers = [...request.headers, ...(await credential.headers())];
    return rest.POST('/store/apis/{id}/try', { ...byId(api.id), body: { ...request, headers } });
  };
  // Without its description, an API can still be tried by its bare operations.
  if (definition.isPending) return <Spinner />;
  const controls = mayTry
    ? <TrialCredentials api={api} credential={credential} />
    : <Notice action={<LinkButton small to={signIn}>Sign in</LinkButton>}>Sign in to send calls from this page.</Notice>;
  return (
    <Trial operations={api.operations} definition={definition.data} {...{ chosen, send, controls }} onChoose={choose}>
      {(request) => <SnippetCard {...{ api, request }} scheme={credential.scheme} scopes={operation?.scopes ?? []} application={credential.application} />}
    </Trial>
  );
}
