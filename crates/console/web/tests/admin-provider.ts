// A real OpenID Connect provider on loopback, with one client and one person.
import { generateKeyPairSync } from 'node:crypto';
import type { RequestListener } from 'node:http';
import Provider from 'oidc-provider';
import { listen } from './support';

export const CLIENT = { client_id: 'drawgate', client_secret: 'a+b/c%d:e, only for these tests' };

export interface IdentityProvider {
  url: string;
  /** The person's groups, as the next sign-in will tell them. */
  groups: string[];
  /** Registers the client, and starts answering. */
  register: (redirectUri: string) => void;
  close: () => void;
}

export async function identityProvider(): Promise<IdentityProvider> {
  let handler: RequestListener = (_, response) => response.writeHead(503).end();
  const listening = await listen((request, response) => handler(request, response));
  const register = (redirectUri: string) => {
    const provider = new Provider(listening.url, {
      jwks: { keys: [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })] },
      clients: [{ ...CLIENT, redirect_uris: [redirectUri] }],
      claims: { profile: ['name', 'preferred_username'], email: ['email', 'email_verified'], groups: ['groups'] },
      // Its own sign-in pages load a font from another host.
      features: { devInteractions: { enabled: false } },
      interactions: { url: () => '/sign-in' },
      ttl: { AccessToken: 60, Grant: 600, IdToken: 60, Interaction: 60, Session: 600 },
      findAccount: (_: unknown, sub: string) => ({
        accountId: sub,
        claims: () => ({ sub, name: 'Ada Lovelace', preferred_username: 'ada', email: 'ada@example.test', email_verified: true, groups: self.groups }),
      }),
    });
    const protocol = provider.callback();
    handler = async (request, response) => {
      if (request.url !== '/sign-in') return protocol(request, response);
      if (request.method === 'GET') return response.setHeader('content-type', 'text/html').end('<form method="post"><button>Sign in as Ada</button></form>');
      const grant = new provider.Grant({ accountId: '1815', clientId: CLIENT.client_id });
      grant.addOIDCScope((await provider.interactionDetails(request, response)).params.scope);
      await provider.interactionFinished(request, response, { login: { accountId: '1815' }, consent: { grantId: await grant.save() } });
    };
  };
  const self: IdentityProvider = { ...listening, groups: [], register };
  return self;
}
