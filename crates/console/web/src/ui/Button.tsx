// Buttons, and links that look like them.
import type { ComponentProps, ReactNode } from 'react';
import { Link } from 'react-router';
import type { LinkProps } from 'react-router';
import { Icon } from './Icon';
import type { IconName } from './Icon';

export interface ButtonLook {
  variant?: 'primary' | 'secondary' | 'ghost' | 'danger';
  small?: boolean;
  icon?: IconName;
}

export type ButtonProps = ButtonLook & ComponentProps<'button'> & { busy?: boolean };

function classes({ variant = 'secondary', small }: ButtonLook, extra = ''): string {
  return `button ${variant} ${small ? 'compact' : ''} ${extra}`;
}

/** A busy button ignores presses, but is not disabled, so that it keeps the focus. */
export function Button({ variant, small, icon, busy, className, children, onClick, ...rest }: ButtonProps): ReactNode {
  return (
    <button
      type="button"
      className={classes({ variant, small }, className)}
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <span className="spinner" /> : icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: ButtonProps & { icon: IconName; label: string }): ReactNode {
  return <Button variant="ghost" small className="square" aria-label={label} title={label} {...rest} />;
}

/** With `download` or `reloadDocument`, the browser follows it rather than the router. */
export function LinkButton({ variant, small, icon, children, ...rest }: ButtonLook & LinkProps): ReactNode {
  return (
    <Link className={classes({ variant, small })} reloadDocument={rest.download !== undefined} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </Link>
  );
}
