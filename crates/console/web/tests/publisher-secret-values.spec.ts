// The values of headers and query parameters in policies may be secrets.
import { field, OPEN, openApi, save } from './publisher-steps';
import { api, expect, look, test } from './support';

test('secret values are shown, kept, chosen and typed', async ({ page, server, backend }) => {
  const stored = { secret: 'partner' };
  const request = [
    { 'set-header': { name: 'X-Kept', value: stored } },
    { 'set-query': { name: 'key', value: 'plain' } },
    { respond: { headers: { 'X-Kept': stored, 'X-Picked': 'plain', 'X-Typed': 'plain' } } },
  ];
  await server.apply({ kind: 'Secret', name: 'partner', value: 'hush' }, api('pets', backend.url, { ...OPEN, policies: { request } }));
  await server.signIn(page);
  await openApi(page, server, 'pets', '/policies');
  const chosen = (label: string) => field(page, label).locator('option:checked');
  await expect(chosen('Value from')).toHaveText(['The secret partner', 'A text']);
  await expect(chosen('Value 1 from')).toHaveText('The secret partner');
  await field(page, 'Value from').last().selectOption('A secret typed here');
  await field(page, 'Value 2 from').selectOption('The secret partner');
  await field(page, 'Value 3 from').selectOption('A secret typed here');
  for (const label of ['Value', 'Value 3']) {
    await expect(field(page, label)).toHaveAttribute('type', 'password');
    await field(page, label).fill('typed in private');
  }
  await look(page, 'publisher-secret-values');
  await save(page);

  const made = { secret: expect.stringContaining('pets') };
  const saved = [request[0], { 'set-query': { name: 'key', value: made } }, { respond: { headers: { 'X-Kept': stored, 'X-Picked': stored, 'X-Typed': made } } }];
  expect(await server.rest('GET', `/apis/${await server.id('apis', 'pets')}`)).toMatchObject({ policies: { request: saved } });
  await expect(chosen('Value 3 from')).toHaveText(/^The secret pets/);
});
