// A real `drawgate serve` on free loopback ports, in a folder of its own.
import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect } from '@playwright/test';
import type { Page } from '@playwright/test';

export const PASSWORD = 'only for these tests';
export const REPOSITORY = resolve(import.meta.dirname, '../../../../..');

const BINARY = resolve(process.env.DRAWGATE_BIN ?? join(REPOSITORY, 'target/debug/drawgate'));
const CONSOLE_KEY = 'the-key-of-the-tests';
const LISTENERS = ['gateway.http', 'gateway.https', 'control.http', 'control.https'];

export interface Setup {
  settings?: Record<string, string>;
  demo?: boolean;
  /** As `--roles` takes them. The default is all. */
  roles?: string;
  /** A data folder that outlives the server. */
  data?: string;
  /** By name, written to the server's working folder before it starts. */
  files?: Record<string, string>;
}

export class Server {
  /** The console and the REST API. */
  url = '';
  gateway = '';
  log = '';
  private token = '';
  private folder = '';
  private child?: ChildProcess;

  async start({ settings = {}, demo, roles, data, files = {} }: Setup): Promise<void> {
    this.folder = await mkdtemp(join(tmpdir(), 'drawgate-console-'));
    for (const [name, content] of Object.entries(files)) await writeFile(join(this.folder, name), content);
    const all = { ...Object.fromEntries(LISTENERS.map((name) => [name, '127.0.0.1:0'])), ...settings };
    const flags = Object.entries(all).flatMap(([name, value]) => ['--set', `${name}=${value}`]);
    if (roles) flags.push('--roles', roles);
    const env = { HOME: this.folder, DRAWGATE_ADMIN_PASSWORD: PASSWORD, DRAWGATE_CONSOLE_FOLDER: process.env.DRAWGATE_CONSOLE_FOLDER };
    const child = spawn(BINARY, ['serve', ...flags, ...(demo ? ['--demo'] : []), ...(data ? ['--data', data] : [])], { cwd: this.folder, env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.child = child;
    child.stderr.on('data', (chunk) => (this.log += chunk));
    let banner = '';
    await new Promise<void>((ready, failed) => {
      child.stdout.on('data', (chunk) => (banner += chunk).includes('Drawgate is ready.') && ready());
      child.on('error', failed).on('close', () => failed(new Error(`The server stopped:\n${banner}${this.log}`)));
    });
    const address = (listener: string) => `http://127.0.0.1:${new RegExp(`^\\s*${listener}\\s.*:(\\d+)`, 'm').exec(banner)?.[1]}`;
    this.url = address('control.http');
    this.gateway = address('gateway.http');
  }

  /** Leaves its connections open, and answers on none. */
  freeze(): void {
    this.child?.kill('SIGSTOP');
  }

  async stop(): Promise<void> {
    if (this.child?.kill('SIGKILL')) await once(this.child, 'exit');
    await rm(this.folder, { recursive: true, force: true });
  }

  /** A call below /api/v1 as the administrator, which must succeed. */
  async rest<T = unknown>(method: string, path: string, body?: unknown): Promise<T> {
    this.token ||= (await this.send<{ token: string }>('POST', '/sessions', { user: 'admin', password: PASSWORD })).token;
    return this.send(method, path, body);
  }

  private async send<T>(method: string, path: string, body: unknown): Promise<T> {
    const headers = { 'content-type': 'application/json', ...(this.token && { authorization: `Bearer ${this.token}` }) };
    const response = await fetch(`${this.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return text ? JSON.parse(text) : (undefined as T);
  }

  async apply(...manifests: object[]): Promise<void> {
    await this.rest('POST', '/apply', { manifests, force: true });
  }

  /** The id of the first resource of that name, in a collection such as `apis`. */
  async id(collection: string, name: string): Promise<string> {
    const { items } = await this.rest<{ items: { id: string }[] }>('GET', `/${collection}?name=${encodeURIComponent(name)}`);
    return items[0].id;
  }

  /** Gives the page's browser context this user's cookie and the key that it is tied to, without the form. */
  async signIn(page: Page, user = 'admin'): Promise<void> {
    const data = { user, password: PASSWORD, cookie: true };
    await expect(await page.request.post(`${this.url}/api/v1/sessions`, { data, headers: { 'Drawgate-Console': `key=${CONSOLE_KEY}` } })).toBeOK();
    const store = ([origin, key]: string[]) => {
      if (window.origin === origin) localStorage.setItem('drawgate-console-key', key);
    };
    await page.context().addInitScript(store, [this.url, CONSOLE_KEY]);
    await page.evaluate(store, [this.url, CONSOLE_KEY]);
  }

  /** The status that the gateway gives a GET. */
  async status(path: string, headers: Record<string, string> = {}): Promise<number> {
    const response = await fetch(this.gateway + path, { headers });
    await response.arrayBuffer();
    return response.status;
  }
}

export function user(name: string, ...roles: string[]): object {
  return { kind: 'User', name, password: PASSWORD, roles };
}

/** A published API, served at /NAME/1. */
export function api(name: string, backend: string, fields: object = {}): object {
  return { kind: 'Api', name, version: '1', context: `/${name}`, state: 'published', backend: { url: backend }, ...fields };
}
