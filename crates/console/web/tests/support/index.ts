// The fixtures of every journey: a server, a backend, and a watch for anything that the browser objects to.
import { test as base, expect } from '@playwright/test';
import type { BrowserContext, Page } from '@playwright/test';
import { echo } from './backend';
import type { Backend } from './backend';
import { Server } from './server';
import type { Setup } from './server';

export { expect };
export { listen } from './backend';
export { look } from './look';
export { api, PASSWORD, REPOSITORY, Server, user } from './server';

interface Fixtures {
  setup: Setup;
  server: Server;
  backend: Backend;
  /** A page in another browser context, signed in as this user if one is named. */
  pageAs: (user?: string) => Promise<Page>;
}

/** Collects script errors, breaches of the content security policy, and alerts, which only injected script would open. */
function watch(context: BrowserContext): string[] {
  const complaints: string[] = [];
  context.on('weberror', (error) => complaints.push(String(error.error().stack)));
  context.on('console', (message) => {
    // React reports an error that a boundary caught only here.
    if (/Content.Security.Policy|^\w*Error: /i.test(message.text())) complaints.push(message.text());
  });
  context.on('dialog', (dialog) => {
    if (dialog.type() !== 'beforeunload') complaints.push(`${dialog.type()}: ${dialog.message()}`);
    void dialog.accept();
  });
  return complaints;
}

export const test = base.extend<Fixtures>({
  setup: [{}, { option: true }],
  server: async ({ setup }, use, info) => {
    const server = new Server();
    try {
      await server.start(setup);
      await use(server);
      if (info.status !== info.expectedStatus) await info.attach('server log', { body: server.log });
    } finally {
      await server.stop();
    }
  },
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  backend: async ({}, use) => {
    const backend = await echo();
    await use(backend);
    backend.close();
  },
  baseURL: ({ server }, use) => use(server.url),
  context: async ({ context }, use) => {
    const complaints = watch(context);
    await use(context);
    expect(complaints).toEqual([]);
  },
  pageAs: async ({ browser, server }, use) => {
    const opened = new Map<BrowserContext, string[]>();
    await use(async (name) => {
      const context = await browser.newContext({ baseURL: server.url });
      opened.set(context, watch(context));
      const page = await context.newPage();
      if (name) await server.signIn(page, name);
      return page;
    });
    for (const context of opened.keys()) await context.close();
    expect([...opened.values()].flat()).toEqual([]);
  },
});
