// What came back from a trial call.
import { useEffect, useRef } from 'react';
import type { ReactNode } from 'react';
import { StatusCode } from '../reference/StatusCode';
import type { Reply } from '../rest/client';
import { Card } from '../ui/Card';
import { CodeBlock } from '../ui/Copy';
import { Disclosure } from '../ui/Disclosure';
import { Empty } from '../ui/Empty';
import { Notice } from '../ui/Notice';

export type TrialReply = Reply<'/store/apis/{id}/try', 'post'>;

/** Indents JSON by its tokens, because parsing it would round large numbers. Other text stays as it is. */
function indented(body: string): string {
  try {
    JSON.parse(body);
  } catch {
    return body;
  }
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.min(depth, 40))}`;
  return body.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') depth++;
    else if (token === '}' || token === ']') depth--;
    if (['{', '[', ','].includes(token)) return token + newLine();
    if (token === '}' || token === ']') return newLine() + token;
    return token === ':' ? ': ' : token.trim();
  });
}

function ReplyBody({ reply }: { reply: TrialReply }): ReactNode {
  if (reply.binary) return <p className="muted">The body is not text, so it is not shown.</p>;
  return reply.body ? <div className="trial-body"><CodeBlock label="Response body" text={indented(reply.body)} /></div> : <p className="muted">The response has no body.</p>;
}

export function ReplyCard({ reply, error }: { reply?: TrialReply; error?: Error | null }): ReactNode {
  const status = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (reply || error) status.current?.scrollIntoView({ block: 'nearest' });
  }, [reply, error]);
  const summary = (
    <div className="row" role="status" ref={status}>
      {reply && <><StatusCode status={reply.status} /> <span className="muted">{Math.round(reply.milliseconds)} ms</span></>}
    </div>
  );
  return (
    <Card title="Response" actions={summary}>
      {error && <Notice tone="danger" title="The request was not sent">{error.message}</Notice>}
      {!reply && !error && <Empty icon="send" title="Nothing sent yet">The call goes through the real gateway, and its response shows here.</Empty>}
      {reply && (
        <>
          <ReplyBody reply={reply} />
          {reply.truncated && <Notice>The body is long, so only its start is shown.</Notice>}
          <Disclosure summary="Response headers">
            <CodeBlock label="Response headers" text={reply.headers.map(({ name, value }) => `${name}: ${value}`).join('\n')} />
          </Disclosure>
        </>
      )}
    </Card>
  );
}
