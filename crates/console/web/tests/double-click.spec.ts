// A double-click, or a key that is held down, acts once, whatever moves under it.
import type { Locator } from '@playwright/test';
import { fill, row } from './admin-steps';
import { expect, PASSWORD, test } from './support';
import { button, expectToast } from './support/store';

test.use({ setup: { settings: { 'store.signup': 'approval' } } });

/** The second click waits for `between`, so that it always lands on what the first one moved there. */
async function doubleClick(target: Locator, between: () => Promise<void>): Promise<void> {
  const { mouse } = target.page();
  await target.click();
  await between();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

test('a double-click approves one request, and removes one item', async ({ page, server }) => {
  for (const name of ['ada', 'bob', 'cyd']) await server.rest('POST', '/signups', { name, password: PASSWORD, email: `${name}@example.test` });
  const approvals: string[] = [];
  page.on('request', (request) => request.url().endsWith('/approve') && approvals.push(request.url()));
  await server.signIn(page);
  await page.goto('/admin/approvals');
  const waiting = row(page, 'Sign-up');
  await expect(waiting).toHaveCount(3);
  await doubleClick(button(waiting.first(), 'Approve'), () => expect(waiting).toHaveCount(2));
  const last = await waiting.last().locator('strong').innerText();
  await button(waiting.last(), 'Approve').click();
  await expectToast(page, `Approved ${last}`);
  expect(approvals).toHaveLength(2);
  await expect(waiting).toHaveCount(1);

  await page.goto('/admin/scopes/new');
  await fill(page, { Roles: ['r1', 'r2', 'r3', 'r4'] });
  const items = page.locator('.list-item');
  await button(page, 'Remove r1').dblclick();
  await expect(items).toHaveText(['r2', 'r3', 'r4']);
  await button(page, 'Remove r2').focus();
  await page.keyboard.down('Enter');
  await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  await expect(items).toHaveText(['r3', 'r4']);
});
