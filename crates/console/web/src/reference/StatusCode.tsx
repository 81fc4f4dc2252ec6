// An HTTP status, coloured by its class.
import type { ReactNode } from 'react';
import { Badge } from '../ui/Badge';
import type { Tone } from '../ui/Badge';

const TONES: Record<string, Tone> = { 2: 'success', 3: 'info', 4: 'warning', 5: 'danger' };

export function StatusCode({ status }: { status: string | number }): ReactNode {
  return <Badge tone={TONES[String(status).charAt(0)]}>{status}</Badge>;
}
