// A message that stays in the page.
import type { ReactNode } from 'react';
import { Icon } from './Icon';

const ICONS = { info: 'info', success: 'check', warning: 'alert', danger: 'alert' } as const;

interface Props {
  tone?: keyof typeof ICONS;
  title?: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone = 'info', title, action, children }: Props): ReactNode {
  return (
    <div className={`notice tone-${tone}`} role={tone === 'danger' ? 'alert' : undefined}>
      <Icon name={ICONS[tone]} size={18} />
      <div className="notice-text">
        {title && <strong>{title}</strong>}
        {children && <div>{children}</div>}
      </div>
      {action}
    </div>
  );
}
