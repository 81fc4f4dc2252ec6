// Nothing that a publisher or a consumer writes runs as script. The fixtures also fail on any alert or breach of the policy.
import type { Page } from '@playwright/test';
import { api, expect, listen, look, test, user } from './support';
import { button, card, link, send } from './support/store';

const TAG = '"><img src=x onerror=alert(1)>';
const SCRIPT = `<script>alert(2)</script>${TAG}`;
const LOGO = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="window.ran=1"><script>window.ran=1</script><rect width="9" height="9"/></svg>';

async function expectInert(page: Page): Promise<void> {
  await expect(page.locator('[aria-busy=true]')).toHaveCount(0);
  await expect(page.locator('main :is(script, iframe, style, [onerror], [onclick], img:not(.api-logo))')).toHaveCount(0);
  const targets = await page.locator('a').evaluateAll((links: HTMLAnchorElement[]) => links.map(({ protocol }) => protocol));
  expect(targets.filter((protocol) => protocol !== 'http:')).toEqual([]);
}

test('names, Markdown, definitions, replies and comments stay text', async ({ page, server, backend }) => {
  const markdown = [
    SCRIPT,
    `[one](javascript:alert(3)) [two](JaVa&#115;cript:alert(4)) [three](data:text/html,x) <javascript:alert(5)> [fine](${backend.url}/docs)`,
    `![tracker](${backend.url}/pixel.png) <a href="javascript:alert(6)" onclick="alert(7)">four</a> &lt;b&gt;`,
    `<iframe src="${backend.url}"></iframe><style>body { display: none }</style>`,
    'long'.repeat(80),
  ].join('\n\n');
  const content = { 'application/json': { schema: { properties: { [SCRIPT]: { description: markdown, enum: [SCRIPT] } } } } };
  const operation = { tags: [SCRIPT], summary: SCRIPT, description: markdown, responses: { 200: { description: SCRIPT, content } } };
  const openapi = { openapi: '3.0.3', info: { title: SCRIPT, version: '1' }, paths: { '/x': { get: operation } } };
  const page404 = await listen((_, response) => response.setHeader('content-type', 'text/html').end(SCRIPT));
  try {
    const fields = { context: '/hostile', auth: ['none'], description: markdown, tags: ['<img src=x onerror=alert(1)>'], openapi };
    await server.apply(user(TAG, 'subscriber'), api(TAG, page404.url, { ...fields, documents: [{ title: TAG, content: markdown }] }));
    await server.signIn(page, TAG);
    await page.goto('/store');
    await expect(link(page, TAG)).toBeVisible();
    await expectInert(page);
    await link(page, TAG).click();
    await expect(link(page, 'fine')).toHaveAttribute('rel', /noopener/);
    await expect(card(page, 'About')).toContainText(SCRIPT);
    await expectInert(page);
    await look(page, 'store-hostile');

    await link(page, 'Documents').click();
    await expect(page.getByRole('navigation', { name: 'Documents' })).toHaveText(TAG);
    await expectInert(page);
    await link(page, 'Reference').click();
    await page.locator('.operation > summary').click();
    await expect(link(page, 'fine')).toHaveCount(2);
    await expectInert(page);
    await link(page, 'Try it').click();
    await expect(await send(page, 200)).toContainText(SCRIPT);
    await expectInert(page);
    await link(page, 'Comments').click();
    await page.getByLabel('Your comment').fill(markdown);
    await button(page, 'Post comment').click();
    await expect(page.getByRole('article')).toContainText('[one](javascript:alert(3))');
    await expectInert(page);
    expect(backend.received).toEqual([]);
  } finally {
    page404.close();
  }
});

test.describe('with script in the logos', () => {
  test.use({ setup: { settings: { 'store.logo': 'logo.svg' }, files: { 'logo.svg': LOGO } } });

  test('it runs neither in the page nor when a logo is opened by itself', async ({ page, browser, server, backend }) => {
    await server.apply(api('orders', backend.url, { logo: `data:image/svg+xml;base64,${btoa(LOGO)}` }));
    await page.goto('/store');
    await expect(page.locator('img.api-logo')).toHaveJSProperty('naturalWidth', 9);
    expect(await page.evaluate(() => 'ran' in window)).toBe(false);
    const logos = await page.locator('img').evaluateAll((images: HTMLImageElement[]) => images.map(({ src }) => src));
    expect(logos).toHaveLength(2);

    // Not a watched page: here the policy is meant to object.
    const direct = await browser.newPage();
    for (const logo of logos) {
      await direct.goto(logo);
      expect(await direct.evaluate(() => [document.documentElement.tagName, 'ran' in window])).toEqual(['svg', false]);
    }
    await direct.close();
  });
});
