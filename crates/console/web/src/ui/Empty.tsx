// Says that a list has nothing in it, and what to do about that.
import type { ReactNode } from 'react';
import { Icon } from './Icon';
import type { IconName } from './Icon';

interface Props {
  icon?: IconName;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon = 'inbox', title, action, children }: Props): ReactNode {
  return (
    <div className="empty">
      <span className="empty-icon"><Icon name={icon} size={22} /></span>
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}
