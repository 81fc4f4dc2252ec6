// Maps that are edited as rows lose none of them.
import { create, expectError, field, fill } from './admin-steps';
import { go, group, OPEN, openApi, save } from './publisher-steps';
import { api, expect, test } from './support';
import { button, send } from './support/store';

test("two rows for one group are merged in an issuer's mappings", async ({ page, server, backend }) => {
  await server.apply({ kind: 'Team', name: 'sales' }, { kind: 'Team', name: 'support' });
  await server.signIn(page);
  await page.goto('/admin/issuers/new');
  await fill(page, { Name: 'staff', 'Issuer URL': backend.url });
  await page.getByLabel('Let its users sign in here').check();
  await fill(page, { 'Client ID': 'console' });
  for (const kind of ['roles', 'roles', 'teams', 'teams']) await button(page, `Map a group to ${kind}`).click();
  await fill(group(page, 'Groups to roles'), { 'Group 1': 'dev', 'Roles 1': 'creator', 'Group 2': 'dev', 'Roles 2': 'publisher, creator' });
  await fill(group(page, 'Groups to teams'), { 'Group 1': 'dev', 'Teams 1': 'sales', 'Group 2': 'dev', 'Teams 2': 'support' });
  await create(page, 'issuer');
  const stored = await server.rest('GET', `/issuers/${await server.id('issuers', 'staff')}`);
  expect(stored).toMatchObject({ roles: { dev: ['creator', 'publisher'] }, sign_in: { teams: { dev: ['sales', 'support'] } } });
});

test('a row whose name is repeated or missing is neither saved nor sent', async ({ page, server, backend }) => {
  await server.apply(api('pets', backend.url, OPEN));
  await server.signIn(page);
  await openApi(page, server, 'pets', '/policies');
  await button(group(page, 'Request flow'), 'Add policy').click();
  await field(page, 'Policy').selectOption('respond');
  await button(page, 'Add header').click();
  await button(page, 'Add header').click();
  await fill(page, { 'Name 1': 'X-Pet', 'Value 1': 'cat', 'Value 2': 'dog' });
  await expectError(field(page, 'Name 2'), /Fill in the name/);
  await fill(page, { 'Name 2': 'X-Pet' });
  await button(page, 'Save draft').click();
  await expect(field(page, 'Name 2')).toBeFocused();
  await expectError(field(page, 'Name 2'), /“X-Pet” is already in row 1/);
  await fill(page, { 'Name 2': 'X-Other' });
  await save(page);
  const stored = await server.rest('GET', `/apis/${await server.id('apis', 'pets')}`);
  expect(stored).toMatchObject({ policies: { request: [{ respond: { headers: { 'X-Pet': 'cat', 'X-Other': 'dog' } } }] } });

  await go(page, 'Try it');
  const fold = page.getByText('Other headers and query parameters');
  await fold.click();
  await button(page, 'Add parameter').click();
  await button(page, 'Add parameter').click();
  await fill(page, { 'Parameter name 1': 'tag', 'Parameter name 2': 'tag' });
  await fold.click();
  await button(page, 'Send').click();
  await expect(field(page, 'Parameter name 2')).toBeFocused();
  await expect(page.getByText('Nothing sent yet')).toBeVisible();
  await fill(page, { 'Parameter name 2': 'kind' });
  await send(page, 200);
});
