// The console believes only a cookie that is tied to its own key.
import type { Page } from '@playwright/test';
import { expect, PASSWORD, test, user } from './support';
import type { Server } from './support';
import { button, card } from './support/store';

async function plantCookie(page: Page, server: Server, proof: string, path = '/api/v1'): Promise<void> {
  const body = JSON.stringify({ user: 'mallory', password: PASSWORD, cookie: true });
  const response = await fetch(`${server.url}/api/v1/sessions`, { method: 'POST', body, headers: { 'content-type': 'application/json', 'Drawgate-Console': proof } });
  const [name, value] = response.headers.getSetCookie()[0].split(';')[0].split('=');
  await page.context().addCookies([{ name, value, domain: '127.0.0.1', path }]);
}

async function signInAsAda(page: Page): Promise<void> {
  await page.getByLabel('User name').fill('ada');
  await page.getByLabel('Password').fill(PASSWORD);
  await button(page.getByRole('main'), 'Sign in').click();
}

test.beforeEach(({ server }) => server.apply(user('ada', 'subscriber'), user('mallory', 'subscriber')));

test('a planted cookie signs nobody in, and signing in replaces it', async ({ page, server }) => {
  const proofs = new Set<string | undefined>();
  page.on('request', (request) => request.url().includes('/api/v1/') && proofs.add(request.headers()['drawgate-console']));
  for (const proof of ['1', 'key=another']) {
    await plantCookie(page, server, proof);
    // A request with no key shows that the cookie itself is good.
    expect(await (await page.request.get('/api/v1/site')).json()).toMatchObject({ me: { name: 'mallory' } });
    await page.goto('/account');
    await expect(page.getByRole('heading', { name: 'Sign in' })).toBeVisible();
  }
  await signInAsAda(page);
  await expect(page).not.toHaveURL(/sign-in/);
  await page.goto('/account');
  await expect(card(page, 'Profile')).toContainText('ada');
  expect([...proofs]).toEqual([expect.stringMatching(/^key=[0-9a-f]{64}$/)]);
});

test('a planted cookie with another path stops the sign-in, and the form says what to do', async ({ page, server }) => {
  await plantCookie(page, server, 'key=another', '/');
  await page.goto('/account/sign-in');
  await signInAsAda(page);
  await expect(page.getByRole('alert')).toContainText('clear the cookies of this site');
  await page.context().clearCookies();
  await signInAsAda(page);
  await expect(page).toHaveURL('/store');
});

test('a browser without storage can sign in', async ({ page }) => {
  await page.addInitScript(() => Object.defineProperty(window, 'localStorage', { get: () => { throw new DOMException('Denied', 'SecurityError'); } }));
  await page.goto('/account/sign-in');
  await signInAsAda(page);
  await expect(page).toHaveURL('/store');
});
