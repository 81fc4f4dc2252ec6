// Draws a long list a batch at a time.
import { useState } from 'react';
import type { ReactNode } from 'react';
import { LoadMore } from './Loaded';

export function InBatches<T>({ items, size, children }: { items: T[]; size: number; children: (shown: T[]) => ReactNode }): ReactNode {
  const [count, setCount] = useState(size);
  return <>{children(items.slice(0, count))}{items.length > count && <LoadMore onClick={() => setCount(count + size)} />}</>;
}
