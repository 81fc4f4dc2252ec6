// Checks a page as it stands: accessible in both themes, and no wider than a phone.
import { join } from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { expect } from '@playwright/test';
import type { Page } from '@playwright/test';

const PHONE = { width: 375, height: 740 };

async function expectAccessible(axe: AxeBuilder, name: string): Promise<void> {
  // The legacy mode needs no second page, and there are no frames for it to miss.
  const { violations } = await axe.setLegacyMode().analyze();
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  const findings = serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}\n${node.failureSummary}`));
  expect.soft(findings, `axe on ${name}`).toEqual([]);
}

async function photograph(page: Page, name: string): Promise<void> {
  const folder = process.env.SCREENSHOTS;
  if (!folder) return;
  const fullPage = (await page.locator('dialog[open]').count()) === 0;
  if (fullPage) await page.evaluate(() => scrollTo(0, 0));
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`), fullPage });
  }
}

/** With SCREENSHOTS set to a folder, it also saves NAME-{desktop,phone}-{light,dark}.png there. */
export async function look(page: Page, name: string): Promise<void> {
  await expect(page.locator('.loading, [aria-busy=true]')).toHaveCount(0);
  const desktop = page.viewportSize() ?? PHONE;
  const axe = () => new AxeBuilder({ page }).options({ resultTypes: ['violations'] });
  await expectAccessible(axe(), `${name}, light`);
  // Only colours differ between the themes.
  await page.emulateMedia({ colorScheme: 'dark' });
  await expectAccessible(axe().withRules(['color-contrast', 'link-in-text-block']), `${name}, dark`);
  await page.emulateMedia({ colorScheme: 'light' });
  await photograph(page, `${name}-desktop`);

  await page.setViewportSize(PHONE);
  const overflow = await page.evaluate(() => {
    const boxes = [document.documentElement, ...document.querySelectorAll('dialog[open]')];
    return Math.max(...boxes.map((box) => box.scrollWidth - box.clientWidth));
  });
  expect.soft(overflow, `pixels of ${name} beyond a phone's width`).toBe(0);
  await photograph(page, `${name}-phone`);
  await page.setViewportSize(desktop);
}
