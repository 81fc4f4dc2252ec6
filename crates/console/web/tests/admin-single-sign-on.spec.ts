// Single sign-on, set up in the issuer's form and used in the browser.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Page } from '@playwright/test';
import { CLIENT, identityProvider } from './admin-provider';
import type { IdentityProvider } from './admin-provider';
import { create, expectError, field, fill, row, save, visit, whoIs } from './admin-steps';
import { test as base, expect, look } from './support';
import { button, link } from './support/store';

const test = base.extend<{ provider: IdentityProvider; data: string }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  data: async ({}, use) => {
    const folder = await mkdtemp(join(tmpdir(), 'drawgate-data-'));
    await use(folder);
    await rm(folder, { recursive: true, force: true });
  },
  // The data outlives the server, which is started again with another setting.
  setup: ({ data }, use) => use({ data }),
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  provider: async ({}, use) => {
    const provider = await identityProvider();
    await use(provider);
    provider.close();
  },
});

async function signInAsAda(page: Page): Promise<void> {
  await page.context().clearCookies();
  await page.goto('/admin/teams');
  await link(page, 'Continue with Example ID').click();
  await button(page, 'Sign in as Ada').click();
  await expect(page).toHaveURL('/admin/teams');
}

test('groups give roles and teams and take them away, and passwords can be turned off', async ({ page, server, pageAs, provider, data }) => {
  await server.apply({ kind: 'Team', name: 'sales' });
  await server.signIn(page);
  await page.goto('/admin/issuers/new');
  await fill(page, { Name: 'example', 'Issuer URL': provider.url });
  await field(page, 'Let its users sign in here').check();
  await button(page, 'Copy Redirect URI').click();
  provider.register(await page.evaluate(() => navigator.clipboard.readText()));
  await fill(page, { 'Client ID': CLIENT.client_id, 'Client secret': CLIENT.client_secret, 'More scopes': ['groups'], 'Roles for everyone': ['subscriber'] });
  const [roles, teams] = ['Groups to roles', 'Groups to teams'].map((name) => page.getByRole('group', { name }));
  await button(page, 'Map a group to roles').click();
  await button(page, 'Map a group to roles').click();
  await fill(roles, { 'Group 1': 'platform', 'Roles 1': 'admin', 'Group 2': 'developers', 'Roles 2': 'creator, publisher' });
  await button(page, 'Map a group to teams').click();
  await fill(teams, { 'Group 1': 'platform', 'Teams 1': 'sails' });
  await button(page, 'Create issuer').click();
  await expect(teams.getByRole('alert')).toContainText('sails');
  await fill(teams, { 'Teams 1': 'sales' });
  await create(page, 'issuer');

  // An edit that leaves the secret empty keeps it, and a part that is turned off and on again keeps its fields.
  await fill(page, { 'Button label': 'Example ID', Audiences: ['orders'] });
  await field(page, 'Let its users sign in here').uncheck();
  await field(page, 'Let its users sign in here').check();
  await field(page, 'Ask the issuer about each token').check();
  await field(page, 'Let applications register clients there').check();
  await fill(page, { 'Introspection client ID': 'gateway', 'Introspection client secret': 'another secret', 'Keep answers for': 'soon' });
  await button(page, 'Save').click();
  await expectError(field(page, 'Keep answers for'), /soon/);
  await fill(page, { 'Keep answers for': '30s' });
  await page.getByLabel('on its token_type alone').check();
  await save(page);
  expect(await server.rest('GET', `/issuers/${await server.id('issuers', 'example')}`)).toMatchObject({ introspection: { trust_token_type: true } });
  await look(page, 'admin-issuer');
  await visit(page, 'Issuers');
  await expect(row(page, 'example')).toContainText('Single sign-onAPI tokensRegistration');
  await look(page, 'admin-issuers');

  const ada = await pageAs();
  provider.groups = ['platform', 'developers', 'unmapped'];
  await signInAsAda(ada);
  await expect(row(ada, 'sales')).toContainText('ada');
  expect(await whoIs(ada)).toMatchObject({ name: 'ada', roles: ['admin', 'creator', 'publisher', 'subscriber'], teams: ['sales'] });
  await visit(page, 'Users');
  await expect(row(page, 'Ada Lovelace')).toContainText('via example');

  await server.stop();
  await server.start({ data, settings: { 'control.http': new URL(server.url).host, 'control.local_sign_in': 'false' } });
  await ada.context().clearCookies();
  await ada.goto('/account/sign-in');
  await expect(link(ada, 'Continue with Example ID')).toBeVisible();
  await expect(ada.getByLabel('Password')).toHaveCount(0);
  await look(ada, 'admin-sign-in-without-passwords');
  provider.groups = ['developers'];
  await signInAsAda(ada);
  await expect(ada.getByRole('heading', { name: 'You do not have access' })).toBeVisible();
  expect(await whoIs(ada)).toMatchObject({ name: 'ada', roles: ['creator', 'publisher', 'subscriber'], teams: [] });
});
