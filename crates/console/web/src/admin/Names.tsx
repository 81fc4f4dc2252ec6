// A list of names that fits in a table's cell.
import type { ReactNode } from 'react';
import { Badge } from '../ui/Badge';

const MOST = 5;

export function Names({ names = [], otherwise = 'None' }: { names?: string[]; otherwise?: string }): ReactNode {
  if (names.length === 0) return <span className="muted">{otherwise}</span>;
  return (
    <div className="admin-names">
      {names.slice(0, MOST).map((name) => <Badge key={name}>{name}</Badge>)}
      {names.length > MOST && <span className="hint">and {(names.length - MOST).toLocaleString('en')} more</span>}
    </div>
  );
}
