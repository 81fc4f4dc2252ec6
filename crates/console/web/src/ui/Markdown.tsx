// Markdown that someone else wrote. The parser loads when it is first needed.
import { lazy, Suspense } from 'react';
import type { ReactNode } from 'react';

const Rendered = lazy(() => import('./MarkdownElements'));

/** `level` is the rank that the text's top headings get in the page. */
export function Markdown({ text, level = 2 }: { text: string; level?: number }): ReactNode {
  return (
    <div className="markdown">
      <Suspense fallback={<p className="plain-text" aria-busy>{text}</p>}>
        <Rendered text={text} level={level} />
      </Suspense>
    </div>
  );
}
