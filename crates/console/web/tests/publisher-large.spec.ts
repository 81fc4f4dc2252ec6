// The largest definition at hand stays usable in the Publisher.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { confirm, deploy, field, go, save } from './publisher-steps';
import { expect, REPOSITORY, test } from './support';
import { button, link } from './support/store';

const STRIPE = join(REPOSITORY, '../shared/openapi/stripe-2021.yaml');

test('a definition of megabytes is imported, edited and served', async ({ page, server, backend }) => {
  test.skip(!existsSync(STRIPE) && process.env.CI !== 'true', 'The sample definitions are not beside the repository.');
  const text = (await readFile(STRIPE, 'utf8')).replace(/https:\/\/(api|files)\.stripe\.com/g, backend.url);
  await server.signIn(page);
  await page.goto('/publisher/new');
  await field(page, 'OpenAPI file').setInputFiles({ name: 'stripe.yaml', mimeType: 'text/yaml', buffer: Buffer.from(text) });
  await expect(page.getByText(/Found \d{3} operations/)).toBeVisible();
  await field(page, 'Version').fill('1');
  await field(page, 'Context').fill('/stripe');
  await field(page, 'Backend URL').fill(backend.url);
  await button(page, 'Create API').click();
  await button(page, 'Publish now').click();
  await confirm(page, 'Publish');

  await go(page, 'Operations');
  const rows = page.locator('tbody tr');
  await expect(rows).toHaveCount(50);
  await field(page, 'Filter operations').fill('get webhook_endpoints');
  await expect(rows).toHaveCount(2);
  await link(page, 'GET /v1/webhook_endpoints').click();
  await field(page, 'Who may call').selectOption('anyone');
  await save(page);
  await expect(rows).toHaveText([/Open to anyone/, /webhook_endpoint\}/]);
  expect(await server.status('/stripe/1/v1/webhook_endpoints')).toBe(401);
  await deploy(page);
  expect(await server.status('/stripe/1/v1/webhook_endpoints')).toBe(200);

  await go(page, 'Definition');
  await page.getByRole('searchbox').fill('webhook_endpoints');
  await expect(page.getByText('/v1/webhook_endpoints', { exact: true }).first()).toBeVisible();
  await link(page, 'Edit definition').click();
  const editor = field(page, 'OpenAPI definition');
  await editor.press('Control+Home');
  await editor.pressSequentially('x-reviewed: true\n');
  await save(page);
  expect(await server.rest('GET', `/apis/${await server.id('apis', 'Stripe API')}/definition`)).toHaveProperty('x-reviewed', true);
});
