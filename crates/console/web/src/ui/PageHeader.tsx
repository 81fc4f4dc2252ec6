// The heading of a page, which also names the browser's tab.
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useTitle } from '../shell/useTitle';
import { Icon } from './Icon';

interface Props {
  title: string;
  description?: ReactNode;
  back?: { to: string; label: string };
  logo?: ReactNode;
  badges?: ReactNode;
  actions?: ReactNode;
}

export function PageHeader({ title, description, back, logo, badges, actions }: Props): ReactNode {
  useTitle(title);
  return (
    <div className="page-header">
      {back && <Link className="back-link" to={back.to}><Icon name="arrow-left" size={14} />{back.label}</Link>}
      <div className="page-header-line">
        <div className="page-header-name">
          {logo}
          <div className="grow">
            <div className="row"><h1>{title}</h1>{badges}</div>
            {description && <div className="muted">{description}</div>}
          </div>
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
    </div>
  );
}
