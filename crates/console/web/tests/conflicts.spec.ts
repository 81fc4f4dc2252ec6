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

test('a lock, a new version, a change of default and a carry-over are about what was on show', async ({ page, server, backend }) => {
  await server.apply(user('grace', 'subscriber'), api('pets', backend.url, OPEN));
  const grace = `/users/${await server.id('users', 'grace')}`;
  const path = `/apis/${await server.id('apis', 'pets')}`;
  await server.rest('POST', `${path}/versions`, { version: '2' });
  await server.signIn(page);
  await page.goto(`/admin${grace}`);
  await button(page, 'Access').click();
  await button(page, 'Lock').click();
  await expect(page.getByRole('dialog')).toContainText('Their own applications cannot call');
  await editElsewhere(server, grace, { roles: ['creator'] });
  await confirm(page, 'Lock');
  await expectToast(page, CONFLICT);

  for (const [label, submit] of [['New version', 'Create version'], ['Make default', 'Make default']]) {
    await page.goto(`/publisher${path}/versions`);
    await button(page, label).click();
    if (label === 'New version') await field(page.getByRole('dialog'), 'Version').fill('3');
    await editElsewhere(server, path, { description: label });
    await confirm(page, submit);
    await expectToast(page, CONFLICT);
  }
  await page.reload();
  await expect(button(page, 'Carry over')).toBeVisible();
  await editElsewhere(server, path, { description: 'Carried' });
  await button(page, 'Carry over').click();
  await expect(card(page, 'Carry subscriptions over')).toContainText('Someone else changed this');
});

test('changes to subscriptions are about what was on show, and one may follow another', async ({ page, server, backend }) => {
  const names = ['pets', 'toys', 'food'];
  const subscriptions = names.map((name) => ({ api: name, version: '1', plan: 'Bronze' }));
  await server.apply(...[...names, 'vets'].map((name) => api(name, backend.url, { auth: ['api-key'], plans: ['Bronze', 'Gold'] })), { kind: 'Application', name: 'shop', subscriptions });
  const shop = `/applications/${await server.id('applications', 'shop')}`;
  await server.signIn(page);
  const cases = [
    { url: `/store/apis/${await server.id('apis', 'vets')}`, label: 'Subscribe' },
    { url: `/store${shop}`, label: 'Change plan' },
    { url: `/store${shop}`, label: 'Unsubscribe' },
  ];
  for (const { url, label } of cases) {
    await page.goto(url);
    await button(page, label).first().click();
    await expect(page.getByRole('dialog')).toBeVisible();
    await editElsewhere(server, shop, { description: label });
    await confirm(page, label);
    await expectToast(page, CONFLICT);
  }

  await page.reload();
  // A slow read must not let the second dialog open with the ETag from before the first change.
  await page.route(`**/api/v1${shop}`, (call) => void setTimeout(() => void call.continue(), 1000));
  for (const name of ['toys', 'food']) {
    await button(row(page, name), 'Unsubscribe').click();
    await confirm(page, 'Unsubscribe');
  }
  expect(await server.rest('GET', shop)).toMatchObject({ subscriptions: [{ api: 'pets' }] });

  await openApi(page, server, 'pets', '/subscriptions');
  await button(row(page, 'shop'), 'Block').click();
  await server.rest('POST', `${shop}/subscriptions`, { api: 'pets', version: '1', plan: 'Gold' });
  await confirm(page, 'Block');
  await expectToast(page, CONFLICT);
  await expect(row(page, 'shop')).toContainText(/Gold.*Active/);
});
