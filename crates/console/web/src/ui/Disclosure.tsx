// A part of a page that folds away.
import { useState } from 'react';
import type { ReactNode } from 'react';
import { Icon } from './Icon';

interface Props {
  summary: ReactNode;
  /** Whether it starts open. */
  open?: boolean;
  className?: string;
  /** A function is called only while it is open, for content that is large or endless. */
  children: ReactNode | (() => ReactNode);
}

export function Disclosure({ summary, open: startsOpen = false, className = '', children }: Props): ReactNode {
  const [open, setOpen] = useState(startsOpen);
  return (
    <details className={`disclosure ${className}`} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary><Icon name="chevron-right" size={14} />{summary}</summary>
      <div className="stack">{typeof children === 'function' ? open && children() : children}</div>
    </details>
  );
}
