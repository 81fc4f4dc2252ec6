// An API's life in the Publisher: how it is created, tried, moved through its states and deleted.
import type { Page } from '@playwright/test';
import { stringify } from 'yaml';
import { confirm, deploy, field, go, OPEN, openApi, pets, retype, row, save, subscriber } from './publisher-steps';
import { api, expect, listen, look, test } from './support';
import { button, card, link, send } from './support/store';

async function move(page: Page, verb: string): Promise<void> {
  await button(card(page, 'Lifecycle'), verb).click();
  await confirm(page, verb);
}

test('a file becomes an API that is tried, taken through every state and deleted', async ({ page, server, backend }) => {
  await server.signIn(page);
  await page.goto('/publisher');
  await expect(page.getByText('No APIs yet')).toBeVisible();
  await look(page, 'publisher-empty');
  await link(page, 'Create your first API').click();

  const file = field(page, 'OpenAPI file');
  const choose = (buffer: Buffer) => file.setInputFiles({ name: 'pets.yaml', mimeType: 'text/yaml', buffer });
  await choose(Buffer.from('title: café', 'latin1'));
  await expect(file).toHaveAccessibleDescription(/not text in UTF-8 or UTF-16/);
  await choose(Buffer.from('openapi: 3.0.3\ninfo: {title: pets, version: "1"}\npaths: 7\n'));
  await expect(file).toHaveAccessibleDescription(/Line 3/);
  await look(page, 'publisher-new');

  const text = stringify(pets(backend.url)).replaceAll('\n', '\r\n');
  const marked = `\uFEFF${text}`;
  const encodings = [Buffer.from(text), Buffer.from(marked), Buffer.from(text, 'utf16le'), Buffer.from(marked, 'utf16le').swap16(), Buffer.from(marked, 'utf16le')];
  for (const [index, bytes] of encodings.entries()) {
    if (index > 0) await button(page, 'Start again').click();
    await choose(bytes);
    await expect(page.getByText('Found 2 operations')).toBeVisible();
  }
  await expect(field(page, 'Backend URL')).toHaveValue(backend.url);
  await look(page, 'publisher-new-details');
  await button(page, 'Create API').click();
  await expect(page.getByText('Next: publish it')).toBeVisible();
  await look(page, 'publisher-overview');
  expect(await server.rest('GET', `/apis/${await server.id('apis', 'pets')}`)).toMatchObject({ description: 'Chats, chiens et hérissons.' });
  expect(await server.status('/pets/1/pets')).toBe(404);

  await go(page, 'Try it');
  await expect(await send(page, 200)).toContainText('"url": "/pets"');
  await look(page, 'publisher-try');
  expect(backend.received).toHaveLength(1);
  await go(page, 'Security');
  await page.getByLabel('API key', { exact: true }).check();
  await save(page);
  await deploy(page);

  await go(page, 'Overview');
  await move(page, 'Prototype');
  expect(await (await fetch(`${server.gateway}/pets/1/pets/7`)).json()).toEqual({ name: 'Rex' });
  expect(backend.received).toHaveLength(1);

  await button(page, 'Publish now').click();
  await confirm(page, 'Publish');
  const key = await subscriber(server, 'shop', { api: 'pets' });
  expect([await server.status('/pets/1/pets'), await server.status('/pets/1/pets', key)]).toEqual([401, 200]);

  await button(page, 'Deprecate').click();
  await field(page, 'Sunset date').fill('2099-01-31');
  await look(page, 'publisher-deprecate');
  await confirm(page, 'Deprecate');
  const expectDeprecated = async () => {
    const { status, headers } = await fetch(`${server.gateway}/pets/1/pets`, { headers: key });
    expect([status, headers.get('deprecation'), headers.get('sunset')]).toEqual([200, expect.stringMatching(/^@\d+$/), 'Sat, 31 Jan 2099 00:00:00 GMT']);
  };
  await expectDeprecated();

  await move(page, 'Block');
  expect(await server.status('/pets/1/pets', key)).toBe(503);
  await button(page, 'Unblock').click();
  await confirm(page, 'Deprecate');
  await expectDeprecated();

  await move(page, 'Retire');
  expect(await server.status('/pets/1/pets', key)).toBe(404);
  await button(page, 'Delete').click();
  await expect(page.getByRole('dialog')).toContainText('admin/shop');
  await confirm(page, 'Delete with its subscriptions');
  await expect(page.getByText('No APIs yet')).toBeVisible();
  await page.goBack();
  await expect(page.getByText('Page not found')).toBeVisible();
});

test('an API comes from a URL, from pasted text or from nothing', async ({ page, server, backend }) => {
  const host = await listen(({ url }, response) => void response.writeHead(url === '/pets.json' ? 200 : 404).end(JSON.stringify(pets(backend.url))));
  await server.signIn(page);
  const start = async (source: string) => {
    await page.goto('/publisher/new');
    await button(page, source).click();
  };
  try {
    await start('A URL');
    await field(page, 'Definition URL').fill(`${host.url}/missing.json`);
    await button(page, 'Continue').click();
    await expect(field(page, 'Definition URL')).toHaveAccessibleDescription(/404/);
    await field(page, 'Definition URL').fill(`${host.url}/pets.json`);
    await button(page, 'Continue').click();
    await button(page, 'Create API').click();
    await button(page, 'Publish now').click();
    await confirm(page, 'Publish');
    expect([await server.status('/pets/1/pets'), await server.status('/pets/1/other')]).toEqual([401, 404]);
  } finally {
    host.close();
  }

  await start('Pasted text');
  await retype(field(page, 'OpenAPI definition'), JSON.stringify(pets(backend.url)));
  await button(page, 'Continue').click();
  await button(page, 'Create API').click();
  await expect(field(page, 'Name')).toHaveAccessibleDescription(/exists already/);
  await field(page, 'Version').fill('2');
  await button(page, 'Create API').click();
  await expect(page.getByText('Version 2 · /pets/2')).toBeVisible();

  await start('Nothing');
  await field(page, 'Name').fill('orders');
  await field(page, 'Context').fill('/orders');
  await button(page, 'Create API').click();
  await link(page, 'Add a backend').click();
  await page.getByLabel('Send calls to a backend').check();
  await field(page, 'URL').fill(backend.url);
  await save(page);
  await go(page, 'Definition');
  await link(page, 'Add a definition').click();
  await expect(field(page, 'OpenAPI definition')).toContainText('title: orders');
  await button(page, 'Save draft').click();
  await expect(link(page, 'Reference')).toBeVisible();
  await go(page, 'Overview');
  await button(page, 'Deploy now').click();
  await confirm(page, 'Deploy');
  await expect(button(page, 'Publish now')).toBeVisible();
  expect(await server.status('/orders/1.0.0/')).toBe(404);
  await move(page, 'Publish');
  expect(await server.status('/orders/1.0.0/')).toBe(401);
});

test('the list is searched, filtered and paged by the server', async ({ page, server, backend }) => {
  const many = Array.from({ length: 30 }, (_, index) => api(`ledger-${index}`, backend.url, OPEN));
  await server.apply(api('weather', backend.url, { state: 'deprecated' }), api('parcels', backend.url, { state: 'created' }), ...many);
  await server.signIn(page);
  await page.goto('/publisher');
  const rows = page.locator('tbody tr');
  await expect(rows).toHaveCount(25);
  await button(page, 'Show more').click();
  await expect(rows).toHaveCount(32);
  await field(page, 'Search APIs').fill('ledger-2');
  await expect(rows).toHaveCount(11);
  await look(page, 'publisher-list');
  await field(page, 'State').selectOption('Deprecated');
  await expect(page.getByText('No API matches')).toBeVisible();
  await field(page, 'Search APIs').clear();
  await expect(rows).toHaveText([/weather/]);
  await row(page, 'weather').getByRole('link').click();
  await expect(page.getByText('It has no sunset date.')).toBeVisible();
  await openApi(page, server, 'parcels', '/nowhere');
  await expect(page.getByText('Page not found')).toBeVisible();
});
