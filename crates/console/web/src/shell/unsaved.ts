// Knows whether any form holds edits, so that a sign-in that ends does not take them away.
import { useEffect, useSyncExternalStore } from 'react';

const listeners = new Set<() => void>();
let forms = 0;

function count(change: number): void {
  forms += change;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function anyUnsaved(): boolean {
  return forms > 0;
}

/** Whether `wanted` holds while there are edits. Other callers are not drawn again when that changes. */
export function useWhileUnsaved(wanted: boolean): boolean {
  return useSyncExternalStore(subscribe, () => wanted && anyUnsaved());
}

export function useReportUnsaved(unsaved: boolean): void {
  useEffect(() => {
    if (!unsaved) return;
    count(1);
    return () => count(-1);
  }, [unsaved]);
}
