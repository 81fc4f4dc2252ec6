// Tabs that are routes, and a switch between a few views of one thing.
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useCurrentLink } from './useCurrentLink';

export interface Tab {
  /** An absolute path. */
  to: string;
  label: string;
  count?: number;
}

export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }): ReactNode {
  const { current, strip } = useCurrentLink(tabs);
  return (
    <nav className="tabs" aria-label={label} ref={strip}>
      {tabs.map((tab) => (
        <Link key={tab.to} to={tab.to} preventScrollReset aria-current={tab === current ? 'page' : undefined}>
          {tab.label}
          {!!tab.count && <span className="count">{tab.count}</span>}
        </Link>
      ))}
    </nav>
  );
}

interface SwitchProps<T extends string> {
  label: string;
  options: readonly T[];
  /** What to call each option, if not by its value. */
  names?: Record<T, string>;
  value: T;
  onChange: (value: T) => void;
}

export function Segmented<T extends string>({ label, options, names, value, onChange }: SwitchProps<T>): ReactNode {
  return (
    <div className="segmented" role="group" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>{names?.[option] ?? option}</button>
      ))}
    </div>
  );
}
