// Signing in and up, resetting a password by email, and the user's own page.
import type { Page } from '@playwright/test';
import { expect, look, PASSWORD, test, user } from './support';
import { mailbox } from './support/mail';
import type { Mailbox } from './support/mail';
import { button, expectToast, link, shownOnce, signUp } from './support/store';

const NEW_PASSWORD = 'another one for these tests';

const withMail = test.extend<{ mail: Mailbox }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  mail: async ({}, use) => {
    const mail = await mailbox();
    await use(mail);
    mail.close();
  },
  setup: ({ mail }, use) => use({ settings: { 'store.signup': 'open', 'smtp.url': mail.url, 'smtp.from': 'store@example.test' } }),
});

async function signIn(page: Page, name: string, password: string): Promise<void> {
  await page.getByLabel('User name', { exact: true }).fill(name);
  await page.getByLabel('Password', { exact: true }).fill(password);
  await button(page, 'Sign in').click();
}

async function emailedLink(mail: Mailbox, page: 'verify' | 'reset'): Promise<string> {
  const find = () => new RegExp(`http://127\\.0\\.0\\.1:\\d+/account/${page}#[\\w.-]+`).exec(mail.messages.map(({ text }) => text).join('\n'))?.[0] ?? '';
  await expect.poll(find).not.toBe('');
  return find();
}

test('signing in leads back to the page, and the own page changes the password and makes a token', async ({ page, server }) => {
  await server.apply(user('ada', 'subscriber'));
  await page.goto('/account');
  await signIn(page, 'ada', 'not the password');
  await expect(page.getByRole('alert')).toBeVisible();
  await look(page, 'account-sign-in');
  await signIn(page, 'ada', PASSWORD);
  await expect(page.getByRole('heading', { name: 'Your account' })).toBeVisible();
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: expect.stringMatching(/Lax|Strict/) }]);
  await expect(page.getByRole('navigation', { name: 'Areas' }).getByRole('link')).toHaveText(['Store', 'Applications']);

  await page.getByLabel('Current password').fill(PASSWORD);
  await page.getByLabel('New password').fill('short');
  await button(page, 'Change password').click();
  await expect(page.getByLabel('New password')).toHaveAttribute('aria-invalid', 'true');
  await look(page, 'account-own');
  await page.getByLabel('New password').fill(NEW_PASSWORD);
  await button(page, 'Change password').click();
  await expectToast(page, 'Password changed');
  await button(page, 'Create token').click();
  const [url, token] = await shownOnce(page, 'DRAWGATE_URL', 'DRAWGATE_TOKEN');
  expect(await (await fetch(`${url}/api/v1/me`, { headers: { authorization: `Bearer ${token}` } })).json()).toMatchObject({ name: 'ada' });

  await page.goto('/admin');
  await expect(page.getByRole('heading', { name: 'You do not have access' })).toBeVisible();
  await button(page, 'ada').click();
  await button(page, 'Sign out').click();
  await expect(link(page.getByRole('banner'), 'Sign in')).toBeVisible();
  await page.goto('/account/sign-up');
  await expect(page.getByText('Sign-up is closed')).toBeVisible();

  // Only this application's own pages are places to return to.
  await page.goto(`/account/sign-in?return_to=${encodeURIComponent(server.gateway.replace('http:', ''))}`);
  await signIn(page, 'ada', NEW_PASSWORD);
  await expect(page).toHaveURL('/store');
});

test('a sign-in that ends keeps unsaved edits for its user, and leaves nothing to the next', async ({ page, context, server }) => {
  await server.apply(user('ada', 'subscriber'), user('bob', 'subscriber'), { kind: 'Application', name: 'ledger', owner: 'ada' });
  const id = await server.id('applications', 'ledger');
  const ended = page.getByRole('dialog', { name: 'Your sign-in has ended' });
  await server.signIn(page, 'ada');
  await page.goto('/store/applications');
  await link(page, 'ledger').click();
  await link(page, 'Settings').click();
  await page.getByLabel('Description').fill('Kept');
  await context.clearCookies();
  await button(page, 'Save').click();
  const [tab] = await Promise.all([context.waitForEvent('page'), link(ended, 'Sign in in a new tab').click()]);
  await signIn(tab, 'ada', PASSWORD);
  await expect(button(tab, 'ada')).toBeVisible();
  await tab.close();
  await button(ended, 'Continue').click();
  await expect(ended).toBeHidden();
  await button(page, 'Save').click();
  await expectToast(page, 'Application saved');
  expect(await server.rest('GET', `/applications/${id}`)).toMatchObject({ description: 'Kept' });

  await page.getByLabel('Description').fill('Given up');
  await context.clearCookies();
  await button(page, 'Save').click();
  await button(ended, 'Close').click();
  await button(page, 'Discard').click();
  await expect(page.getByRole('heading', { name: 'Sign in' })).toBeVisible();
  // With no reply to wait for, whatever shows is from the cache.
  await page.route('**/api/v1/applications**', () => undefined);
  await signIn(page, 'bob', PASSWORD);
  await expect(page).toHaveURL(`/store/applications/${id}/settings`);
  await expect(page.getByRole('main')).toHaveText('Loading');
  await link(page, 'Applications').click();
  await expect(page.getByRole('heading', { name: 'Applications' })).toBeVisible();
  await expect(page.getByRole('main')).not.toContainText('ledger');
});

withMail('a new user confirms their address, then resets their password by email', async ({ page, mail }) => {
  await page.goto('/account/sign-up');
  await signUp(page, 'nadia', 'short');
  await expect(page.getByLabel('Password')).toHaveAttribute('aria-invalid', 'true');
  await signUp(page, 'nadia');
  await expect(page.getByText('Check your email')).toBeVisible();
  await look(page, 'account-check-email');
  await page.goto('/account/sign-in');
  await signIn(page, 'nadia', PASSWORD);
  await expect(page.getByRole('alert')).toBeVisible();

  await page.goto(await emailedLink(mail, 'verify'));
  expect(mail.messages[0].to).toEqual(['nadia@example.test']);
  await expect(button(page, 'Confirm')).toBeVisible();
  await look(page, 'account-verify');
  await button(page, 'Confirm').click();
  await link(page.getByRole('main'), 'Sign in').click();
  await link(page, 'Forgot your password?').click();
  await page.getByLabel('User name or email').fill('nadia@example.test');
  await look(page, 'account-forgot');
  await button(page, 'Send a link').click();

  const reset = await emailedLink(mail, 'reset');
  await page.goto(reset);
  await page.getByLabel('New password').fill(NEW_PASSWORD);
  await look(page, 'account-reset');
  await button(page, 'Set password').click();
  await signIn(page, 'nadia', NEW_PASSWORD);
  await expect(button(page, 'nadia')).toBeVisible();

  await page.goto(reset);
  await page.getByLabel('New password').fill(PASSWORD);
  await button(page, 'Set password').click();
  await expect(page.getByRole('alert')).toBeVisible();
});

test('a single sign-on that lacked the groups says to tell an administrator', async ({ page }) => {
  await page.goto('/account/sign-in?error=groups');
  await expect(page.getByRole('alert')).toHaveText(/left out your groups.*Tell an administrator/);
});
