// What the journeys about statistics and diagnosis share: APIs, their consumers, and calls through the gateway.
import { readFile } from 'node:fs/promises';
import type { Locator, Page } from '@playwright/test';
import { field } from './admin-steps';
import { api, expect, user } from './support';
import type { Server } from './support';
import { button, link } from './support/store';

export const HOSTILE = '"><img src=x onerror=alert(1)>';

export interface Consumer {
  id: string;
  headers: Record<string, string>;
}

async function consumer(server: Server, owner: string, name: string): Promise<Consumer> {
  const { id } = await server.rest<{ id: string }>('POST', '/applications', { name, owner, subscriptions: [{ api: 'orders', version: '1', plan: 'Metered' }] });
  const { api_key } = await server.rest<{ api_key: string }>('POST', `/applications/${id}/api-keys`, {});
  return { id, headers: { apikey: api_key } };
}

/** `pat` works on `orders`, but not on `payroll`. `ada` and `bob` each have an application that may call `orders` 10 times. */
export async function openShop(server: Server, backend: string, orders: object = {}): Promise<{ ada: Consumer; bob: Consumer }> {
  const operations = [{ method: 'GET', path: '/items' }, { method: 'GET', path: '/items/{id}' }, { method: 'POST', path: '/items' }];
  await server.apply(
    user('pat', 'publisher'),
    user('ada', 'subscriber'),
    user('bob', 'subscriber'),
    { kind: 'Team', name: 'finance' },
    { kind: 'Plan', name: 'Metered', limits: [{ requests: 10, per: '1mo' }] },
    api('orders', backend, { auth: ['api-key'], plans: ['Metered'], operations, ...orders }),
    api('payroll', backend, { auth: ['none'], team: 'finance' }),
  );
  return { ada: await consumer(server, 'ada', 'shop'), bob: await consumer(server, 'bob', HOSTILE) };
}

export async function call(server: Server, times: number, path: string, status: number, from?: Consumer): Promise<void> {
  for (let made = 0; made < times; made++) expect(await server.status(path, from?.headers)).toBe(status);
}

export function tile(page: Page, name: string): Locator {
  return page.getByRole('group', { name, exact: true }).locator('strong');
}

/** Figures reach the database a moment after their calls. */
export async function expectCalls(page: Page, calls: number): Promise<void> {
  await expect(async () => {
    await button(page, 'Refresh').click();
    await expect(tile(page, 'Calls')).toHaveText(String(calls), { timeout: 1000 });
  }).toPass({ timeout: 15_000 });
}

export function rows(page: Page, table: string): Locator {
  return page.getByRole('table', { name: table, exact: true }).locator('tbody tr');
}

export function fact(within: Locator, name: string): Locator {
  return within.locator(`dt:text-is("${name}") + dd`);
}

/** The lines of a month's CSV, without its head. */
export async function billing(page: Page, monthsAgo = 0): Promise<string[]> {
  await button(page, 'Billing CSV').click();
  await field(page, 'Month').selectOption({ index: monthsAgo });
  const [file] = await Promise.all([page.waitForEvent('download'), link(page, 'Download').click()]);
  await button(page, 'Close').click();
  return (await readFile(await file.path(), 'utf8')).trim().split('\r\n').slice(1);
}
