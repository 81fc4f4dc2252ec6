// The reference with definitions that are huge, circular or old.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { api, expect, look, REPOSITORY, test } from './support';
import { button, link, send } from './support/store';

const LARGEST = join(REPOSITORY, '../shared/openapi/stripe-2021.yaml');

test('the largest sample can be filtered, opened and tried', async ({ page, server, backend }) => {
  test.skip(!existsSync(LARGEST) && process.env.CI !== 'true', 'The sample definitions are not beside this checkout.');
  const text = readFileSync(LARGEST, 'utf8');
  const { id } = await server.rest<{ id: string }>('POST', '/apis/import', { text, name: 'large', backend: backend.url, auth: ['none'], publish: true });
  await server.signIn(page);
  await page.goto(`/store/apis/${id}/reference`);
  await expect(page.getByText(/^\d{3} operations$/)).toBeVisible();
  expect(await page.locator('main *').count()).toBeLessThan(1000);

  const started = Date.now();
  await page.getByRole('searchbox').fill('post /v1/customers');
  await expect(page.getByText(/^\d+ of \d{3} operations$/)).toBeVisible();
  await page.getByText('/v1/customers', { exact: true }).click();
  await expect(page.getByText('Creates a new customer object.', { exact: true })).toBeVisible();
  await button(page.getByRole('group', { name: 'View of the response' }), 'Example').click();
  await expect(page.getByRole('group', { name: 'Example response' })).toContainText('"address"');
  expect(Date.now() - started).toBeLessThan(10_000);

  await link(page, 'Try this operation').click();
  await page.getByLabel('Body').fill('name=Ada');
  await send(page, 200);
  expect(backend.received).toMatchObject([{ url: '/v1/customers', headers: { 'content-type': 'application/x-www-form-urlencoded' }, body: 'name=Ada' }]);
});

test('circular schemas open level by level, in OpenAPI 3 and Swagger 2.0', async ({ page, server, backend }) => {
  const schemas = (base: string) => ({
    Node: { allOf: [{ $ref: `${base}/Named` }], properties: { children: { type: 'array', items: { $ref: `${base}/Node` } }, nest: { $ref: `${base}/Nest` } } },
    Named: { allOf: [{ $ref: `${base}/Node` }], required: ['name'], properties: { name: { type: 'string', example: 'oak' } } },
    Nest: { type: 'array', items: { $ref: `${base}/Nest` } },
  });
  const info = { title: 'Trees', version: '1' };
  const post = (body: object) => ({ '/trees': { post: { summary: 'Plant a tree', ...body, responses: { 204: { description: 'Planted.' } } } } });
  const definitions = {
    modern: {
      openapi: '3.1.0',
      paths: post({ requestBody: { content: { 'application/json': { schema: { $ref: '#/components/schemas/Node' } } } } }),
      components: { schemas: schemas('#/components/schemas') },
    },
    old: { swagger: '2.0', paths: post({ parameters: [{ name: 'tree', in: 'body', schema: { $ref: '#/definitions/Node' } }] }), definitions: schemas('#/definitions') },
  };
  for (const [name, definition] of Object.entries(definitions)) {
    await server.apply(api(name, backend.url, { openapi: { info, ...definition } }));
    await page.goto(`/store/apis/${await server.id('apis', name)}/reference`);
    await page.getByRole('searchbox').fill('fell');
    await expect(page.getByText('No operation matches')).toBeVisible();
    await page.getByRole('searchbox').fill('plant');
    await page.getByText('Plant a tree').click();
    for (const level of [0, 1]) await page.getByText('3 fields').nth(level).click();
    await expect(page.getByText('array of Node')).toHaveCount(3);
    if (name === 'modern') await look(page, 'store-reference-circular');
    await link(page, 'Try this operation').click();
    expect(JSON.parse(await page.getByLabel('Body').inputValue())).toEqual({ name: 'oak', children: [], nest: [] });
  }
});

test('a schema with very many parts and fields, and Markdown that never closes its comments, open quickly', async ({ page, server, backend }) => {
  const many = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
  const properties = Object.fromEntries(many(5000, (index) => [`field${index}`, {}]));
  const schema = { properties: { merged: { allOf: many(50_000, (index) => ({ [`x-${index}`]: 1 })) }, ...properties } };
  const description = [`Fish &amp; chips&#33; ${'caf&eacute; '.repeat(20_000)}`, `Inline ${'<!-- note '.repeat(20_000)}`, '<!-- note '.repeat(20_000)].join('\n\n');
  const post = { summary: 'Send it all', description, requestBody: { content: { 'application/json': { schema } } }, responses: { 204: { description: 'Sent.' } } };
  await server.apply(api('heavy', backend.url, { openapi: { openapi: '3.1.0', info: { title: 'Heavy', version: '1' }, paths: { '/all': { post } } } }));
  await page.goto(`/store/apis/${await server.id('apis', 'heavy')}/reference`);
  await expect(page.getByText('Send it all')).toBeVisible();

  const started = Date.now();
  await page.getByText('Send it all').click();
  await expect(page.locator('.operation .markdown > p').first()).toContainText('Fish & chips! café café');
  await expect(page.locator('.schema-rows > li')).toHaveCount(100);
  expect(Date.now() - started).toBeLessThan(10_000);
  await button(page, 'Show more').click();
  await expect(page.locator('.schema-rows > li')).toHaveCount(200);
});
