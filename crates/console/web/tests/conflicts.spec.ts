// A dialog acts on what the user saw when it opened, and says so plainly if someone else has changed that.
import type { Page } from '@playwright/test';
import { confirm, field, go, OPEN, openApi, pets, row } from './publisher-steps';
import { api, expect, PASSWORD, test, user } from './support';
import type { Server } from './support';
import { button, card, expectToast } from './support/store';

const CONFLICT = 'Someone else changed this in the meantime, so nothing was done. Look at their version, then try again.';

async function editElsewhere(server: Server, path: string, fields: object): Promise<void> {
  await server.rest('PUT', path, { ...(await server.rest<object>('GET', path)), ...fields });
}

/** Fails the open dialog's next change with a 401, which makes the console read the page again behind it. */
async function refetchBehindDialog(page: Page, label: string, path: string): Promise<void> {
  await page.route('**/api/v1/**', (call) => call.fulfill({ status: 401 }), { times: 1 });
  const reread = page.waitForResponse((response) => response.request().method() === 'GET' && response.url().endsWith(path));
  await button(page.getByRole('dialog'), label).click();
  await (await reread).finished();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('401');
}

test("the Publisher's dialogs do not take over an ETag that a later read brought", async ({ page, server, backend }) => {
  await server.apply(api('pets', backend.url, { ...OPEN, openapi: pets(backend.url), documents: [{ title: 'Guide', content: 'Read me.' }] }));
  const path = `/apis/${await server.id('apis', 'pets')}`;
  await server.signIn(page);
  await openApi(page, server, 'pets');
  const changeBehindDialog = async (label: string, place: string) => {
    await editElsewhere(server, path, { openapi: true, description: `${label} in ${place}` });
    await refetchBehindDialog(page, label, path);
  };
  const dialogs = [['Overview', 'Retire'], ['Overview', 'Delete'], ['Operations', 'Remove'], ['Documents', 'Delete'], ['Revisions', 'Undeploy']];
  for (const [place, label] of dialogs) {
    await go(page, place);
    await expect(card(page, place === 'Overview' ? 'Lifecycle' : place)).toBeVisible();
    await button(page, label).first().click();
    await changeBehindDialog(label, place);
    await confirm(page, label);
    await expectToast(page, CONFLICT);
  }
  expect(await server.status('/pets/1/pets')).toBe(200);
  expect(await server.rest('GET', path)).toMatchObject({ operations: [{}, {}] });
  expect(await server.rest('GET', `${path}/documents`)).toMatchObject({ items: [{ title: 'Guide' }] });

  await button(page, 'Review and deploy').click();
  await changeBehindDialog('Deploy', 'the header');
  await expect(page.getByRole('dialog')).toContainText('Deploy in the header');
  await button(page.getByRole('dialog'), 'Deploy').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('nothing was deployed');
  await confirm(page, 'Deploy');
});

test('a rejection is about the plan that was on show', async ({ page, server, backend }) => {
  await server.apply(user('grace', 'subscriber'), api('pets', backend.url, { auth: ['api-key'], plans: ['Gold', 'Bronze'], approval: true }));
  const headers = { authorization: `Basic ${btoa(`grace:${PASSWORD}`)}`, 'content-type': 'application/json' };
  const askFor = async (plan: string, method: string, path: string) => {
    const body = JSON.stringify({ name: 'shop', subscriptions: [{ api: 'pets', version: '1', plan }] });
    return (await fetch(`${server.url}/api/v1${path}`, { method, headers, body })).json();
  };
  const shop = await askFor('Bronze', 'POST', '/applications');
  await server.signIn(page);
  await openApi(page, server, 'pets', '/subscriptions');
  await button(row(page, 'shop'), 'Reject').click();
  await askFor('Gold', 'PUT', `/applications/${shop.id}`);
  await refetchBehindDialog(page, 'Reject', '/subscriptions');
  await confirm(page, 'Reject');
  await expectToast(page, 'They have asked for another plan since. Read the request again.');
  await expect(row(page, 'shop')).toContainText('Gold');
});

test('deleting a resource or an application is about the version that its form shows', async ({ page, server }) => {
  await server.apply({ kind: 'Team', name: 'sales' }, { kind: 'Application', name: 'shop' });
  await server.signIn(page);
  const team = `/teams/${await server.id('teams', 'sales')}`;
  const application = `/applications/${await server.id('applications', 'shop')}`;
  const cases = [
    { path: team, url: `/admin${team}`, label: 'Delete', done: 'Team deleted' },
    { path: application, url: `/store${application}/settings`, label: 'Delete application', done: 'Application deleted' },
  ];
  for (const { path, url, label, done } of cases) {
    await page.goto(url);
    await field(page, 'Description').fill('Mine');
    await editElsewhere(server, path, { description: 'Theirs' });
    await button(page, label).click();
    await refetchBehindDialog(page, label, path);
    await confirm(page, label);
    await expectToast(page, CONFLICT);
    await button(page, 'Discard').click();
    await expect(field(page, 'Description')).toHaveValue('Theirs');
    await button(page, label).click();
    await confirm(page, label);
    await expectToast(page, done);
  }
});
