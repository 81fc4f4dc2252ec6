// A gateway in a process of its own, which hangs and then dies while people make changes.
import { confirm, visit } from './admin-steps';
import { api, test as base, expect, look, PASSWORD, Server, user } from './support';
import { button, card, link } from './support/store';
import { fact, rows } from './usage-steps';

const SECRET = { 'cluster.secret': 'only for this cluster' };

const test = base.extend<{ edge: Server }>({
  edge: async ({ server }, use) => {
    const edge = new Server();
    try {
      await edge.start({ roles: 'gateway', settings: { ...SECRET, 'cluster.control': server.url, 'server.name': 'edge' } });
      await use(edge);
    } finally {
      await edge.stop();
    }
  },
});

test.use({ setup: { settings: SECRET } });

test('a gateway that is lost is listed apart, and whoever makes a change is warned', async ({ page, pageAs, server, edge, backend }) => {
  const shop = { kind: 'Application', name: 'shop', owner: 'ada', subscriptions: [{ api: 'orders', version: '1' }] };
  await server.apply(user('ada', 'subscriber'), api('orders', backend.url, { auth: ['api-key'] }), shop);
  const application = `/applications/${await server.id('applications', 'shop')}`;
  await server.rest('POST', `${application}/api-keys`, {});
  const warning = page.getByRole('status', { name: 'Warnings' });
  const node = page.getByRole('region', { name: /^edge/ });
  await server.signIn(page);
  await page.goto('/admin/nodes');
  await expect(node).toContainText('Up to date');
  await expect(fact(node, 'Quotas counted in')).toHaveText('The database');
  await expect(page.getByText('cannot reach the counter')).toBeHidden();
  await expect(card(page, 'Lost nodes')).toBeHidden();
  const served = parseInt(await fact(node, 'Serves change').innerText());

  const createTeam = async (name: string) => {
    await visit(page, 'Teams');
    await link(page, 'New team').click();
    await page.getByLabel('Name', { exact: true }).fill(name);
    await button(page, 'Create team').click();
    await expect(link(page, 'History')).toBeVisible();
  };
  edge.freeze();
  // The usual wait for a node that hangs is 30 seconds.
  await page.route('**/api/v1/teams', (route) => route.continue({ url: `${route.request().url()}?wait=1s` }));
  await createTeam('finance');
  await expect(warning).toContainText(/did not confirm it in time: edge/);

  await page.unrouteAll({ behavior: 'wait' });
  await edge.stop();
  await createTeam('sales');
  await expect(warning).toContainText(/may be serving without it: edge/);
  await expect(warning).not.toContainText('did not confirm');
  await expect(warning.locator('.notice')).toHaveCount(1);

  // A real failure takes a Redis that stops, so it is written into the real reply.
  await page.route('**/api/v1/status', async (route) => {
    const body = (await (await route.fetch()).text()).replace('"counter":"database","counter_failing":false', '"counter":"redis","counter_failing":true');
    await route.fulfill({ contentType: 'application/json', body });
  });
  await link(warning, 'See the nodes').click();
  await expect(rows(page, 'Lost nodes')).toHaveText([new RegExp(`^edge.*Gateway.*\\D${served} of \\d+$`)]);
  await expect(card(page, 'Lost nodes').getByRole('button')).toHaveCount(0);
  await expect(node).toBeHidden();
  await expect(fact(page.getByRole('region').filter({ hasText: 'cannot reach the counter' }), 'Quotas counted in')).toHaveText('Redis');
  await look(page, 'admin-nodes-lost');
  await button(warning, 'Dismiss').click();
  await expect(warning).toBeEmpty();
  await page.unrouteAll({ behavior: 'wait' });

  const ada = await pageAs();
  const hers = ada.getByRole('status', { name: 'Warnings' });
  await ada.goto(`/account/sign-in?return_to=/store${application}`);
  await ada.getByLabel('User name').fill('ada');
  await ada.getByLabel('Password').fill(PASSWORD);
  await button(ada.getByRole('main'), 'Sign in').click();
  await link(ada, 'Production keys').click();
  await expect(hers).toBeEmpty();
  await button(card(ada, 'API keys'), 'Revoke').click();
  await confirm(ada, 'Revoke', 'Revoked');
  await expect(hers).toContainText('a key that you revoked may still work');
  await expect(hers).not.toContainText(/edge|node/);
  await look(ada, 'store-unconfirmed');
});
