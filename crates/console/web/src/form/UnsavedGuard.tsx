// While it is rendered, leaving the page asks first.
import { useEffect } from 'react';
import type { ReactNode } from 'react';
import { useBlocker } from 'react-router';
import { Button } from '../ui/Button';
import { Modal } from '../ui/Modal';

export function UnsavedGuard({ keptWithin }: { keptWithin?: string }): ReactNode {
  const blocker = useBlocker(({ currentLocation, nextLocation: { pathname } }) => {
    return pathname !== currentLocation.pathname && !(keptWithin && `${pathname}/`.startsWith(`${keptWithin}/`));
  });
  useEffect(() => {
    const ask = (event: Event) => event.preventDefault();
    window.addEventListener('beforeunload', ask);
    return () => window.removeEventListener('beforeunload', ask);
  }, []);
  if (blocker.state !== 'blocked') return null;
  return (
    <Modal title="Leave without saving?" onClose={blocker.reset}>
      <p>Your changes on this page will be lost.</p>
      <div className="row end">
        <Button onClick={blocker.reset}>Keep editing</Button>
        <Button variant="danger" onClick={blocker.proceed}>Leave</Button>
      </div>
    </Modal>
  );
}
