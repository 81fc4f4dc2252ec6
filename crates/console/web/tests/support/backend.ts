// HTTP servers on loopback, for the gateway and the control plane to call.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { IncomingHttpHeaders, RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

export interface Listening {
  url: string;
  close: () => void;
}

export async function listen(handler: RequestListener): Promise<Listening> {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => server.close().closeAllConnections() };
}

export interface Received {
  method?: string;
  url?: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export type Backend = Listening & { received: Received[] };

/** Answers every request with a description of it, and keeps that. */
export async function echo(): Promise<Backend> {
  const received: Received[] = [];
  const listening = await listen(async (request, response) => {
    const seen = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
    received.push(seen);
    response.setHeader('content-type', 'application/json').end(JSON.stringify(seen));
  });
  return { ...listening, received };
}
