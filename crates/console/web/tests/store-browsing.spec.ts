// What the Store shows to whom, what they say of it, and how the operator dresses it.
import { api, expect, look, test, user } from './support';
import { button, card, link } from './support/store';

test('search, tags and paging show only what the visitor may see', async ({ page, pageAs, server, backend }) => {
  await page.goto('/store');
  await expect(page.getByText('No APIs here yet')).toBeVisible();
  await look(page, 'store-front-empty');
  await server.apply(
    user('ada', 'subscriber', 'partner'),
    user('eve', 'subscriber'),
    api('payroll', backend.url, { visible_to: ['partner'], tags: ['money', 'private'] }),
    api('payments', backend.url, { tags: ['money'] }),
    api('paydraft', backend.url, { state: 'created' }),
    ...Array.from({ length: 30 }, (_, index) => api(`filler-${index}`, backend.url)),
  );
  const names = page.getByRole('article').getByRole('heading');
  await page.reload();
  await expect(names).toHaveCount(24);
  await button(page, 'Show more').click();
  await expect(names).toHaveCount(31);
  await expect(page.getByRole('group', { name: 'Tags' })).not.toContainText('private');
  await button(page, 'money 1').click();
  await expect(names).toHaveText(['payments']);
  await page.getByRole('searchbox').fill('nothing like it');
  await link(page, 'Show all APIs').click();
  await expect(page.getByRole('searchbox')).toHaveValue('');

  const hidden = `/store/apis/${await server.id('apis', 'payroll')}`;
  await server.signIn(page, 'eve');
  await page.goto('/store?q=pay');
  await expect(names).toHaveText(['payments']);
  await page.goto(hidden);
  await expect(page.getByRole('heading', { name: 'Page not found' })).toBeVisible();
  await look(page, 'not-found');

  const ada = await pageAs('ada');
  await ada.goto('/store?q=pay');
  await expect(ada.getByRole('article').getByRole('heading')).toHaveText(['payments', 'payroll']);
  await link(ada, 'payroll').click();
  await expect(ada).toHaveTitle(/^payroll/);
});

test('a consumer rates and comments, and the publisher replies', async ({ page, pageAs, server, backend }) => {
  await server.apply(user('ada', 'subscriber'), user('pat', 'publisher'), api('orders', backend.url));
  await server.signIn(page, 'ada');
  await page.goto(`/store/apis/${await server.id('apis', 'orders')}/comments`);
  await button(page, '4 stars').click();
  await page.getByLabel('Your comment').fill('Is there a way to cancel an order?');
  await button(page, 'Post comment').click();
  await expect(page.getByLabel('Your comment')).toHaveValue('');

  const pat = await pageAs('pat');
  await pat.goto(page.url());
  await button(pat, '5 stars').click();
  await button(pat, 'Reply').click();
  await pat.getByLabel('Your reply').fill('Yes: DELETE it within an hour.');
  await button(pat, 'Post reply').click();
  await expect(pat.getByLabel('Your reply')).toBeHidden();

  await page.reload();
  const reply = page.getByRole('article', { name: 'Reply by pat' });
  await expect(reply).toContainText('Publisher');
  await expect(button(reply, 'Delete')).toBeHidden();
  await expect(card(page, 'Rating').getByRole('img')).toHaveAccessibleName('4.5 out of 5, from 2 ratings');
  await look(page, 'store-comments');
  await button(page, 'Remove mine').click();
  await expect(card(page, 'Rating').getByRole('img')).toHaveAccessibleName('5.0 out of 5, from 1 rating');
  await button(page, 'Delete').click();
  await button(page.getByRole('dialog'), 'Delete').click();
  await expect(page.getByText('No comments yet')).toBeVisible();
});

// Each is unreadable as text in one of the themes.
for (const [name, color, painted] of [['yellow', '#ffd60a', 'rgb(255, 214, 10)'], ['navy', '#0b1437', 'rgb(11, 20, 55)']]) {
  test.describe(`branded in ${name}`, () => {
    const logo = `<svg xmlns="http://www.w3.org/2000/svg" width="32" height="32"><circle cx="16" cy="16" r="15" fill="${color}" stroke="gray"/></svg>`;
    const settings = { 'store.name': 'Acme Developers', 'store.tagline': 'Build on Acme.', 'store.color': color, 'store.logo': 'logo.svg' };
    test.use({ setup: { settings, files: { 'logo.svg': logo } } });

    test("the Store wears the operator's name, logo and colour, and stays readable", async ({ page, server, backend }) => {
      await server.apply(api('orders', backend.url, { tags: ['shop'] }));
      await page.goto('/store');
      await expect(page).toHaveTitle('Acme Developers');
      await expect(page.getByText('Build on Acme.')).toBeVisible();
      await expect(page.getByRole('banner').locator('img')).toHaveJSProperty('naturalWidth', 32);
      await expect(link(page, 'Sign in')).toHaveCSS('background-color', painted);
      await expect(button(page, 'shop 1')).toBeVisible();
      await look(page, `store-${name}`);
    });
  });
}
