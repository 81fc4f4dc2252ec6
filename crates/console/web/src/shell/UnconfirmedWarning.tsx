// Warns that a saved change is not served everywhere. It stays until it is dismissed, or a later change reaches every node.
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { forgetUnconfirmed, useUnconfirmed } from '../rest/unconfirmed';
import type { Unconfirmed } from '../rest/unconfirmed';
import { IconButton } from '../ui/Button';
import { Notice } from '../ui/Notice';
import { useMay } from './site';

function Explanation({ behind, lost, failed }: Unconfirmed): ReactNode {
  const isAdmin = useMay('admin');
  const knowsNodes = useMay('creator', 'publisher');
  if (!knowsNodes) return 'Some of our servers do not have your change. For a while, a key that you revoked may still work, and a new key or subscription may be refused.';
  return (
    <>
      {failed && <p>Cannot serve a part of it: <b>{failed}</b>.</p>}
      {behind && behind !== failed && <p>Connected, but did not confirm it in time: <b>{behind}</b>.</p>}
      {lost && <p>Not connected, and may be serving without it: <b>{lost}</b>.</p>}
      <p>Until a node has the change, what you revoked or removed may still work there. {isAdmin && <Link to="/admin/nodes">See the nodes</Link>}</p>
    </>
  );
}

export function UnconfirmedWarning(): ReactNode {
  const unconfirmed = useUnconfirmed();
  return (
    <div className="unconfirmed" role="status" aria-label="Warnings">
      {unconfirmed && (
        <Notice tone="warning" title="Saved, but not yet in effect everywhere" action={<IconButton icon="close" label="Dismiss" onClick={forgetUnconfirmed} />}>
          <Explanation {...unconfirmed} />
        </Notice>
      )}
    </div>
  );
}
