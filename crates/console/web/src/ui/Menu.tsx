// A button that drops down a few links or buttons.
import { useEffect, useRef, useState } from 'react';
import type { KeyboardEvent, ReactNode } from 'react';
import { Button } from './Button';
import type { ButtonLook } from './Button';
import { Icon } from './Icon';

export function Menu({ label, children, ...look }: ButtonLook & { label: ReactNode; children: ReactNode }): ReactNode {
  const [open, setOpen] = useState(false);
  const root = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!open) return;
    const listening = new AbortController();
    const closeIfOutside = (event: Event) => {
      if (!root.current?.contains(event.target as Node)) setOpen(false);
    };
    for (const type of ['pointerdown', 'focusin']) document.addEventListener(type, closeIfOutside, listening);
    return () => listening.abort();
  }, [open]);
  const close = () => {
    setOpen(false);
    root.current?.querySelector('button')?.focus();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === 'Escape') close();
  };
  return (
    <div className="menu" ref={root} onKeyDown={onKeyDown}>
      <Button {...look} aria-expanded={open} onClick={() => setOpen(!open)}>
        {label}
        <Icon name="chevron-down" size={14} />
      </Button>
      {open && <div className="menu-items" onClick={close}>{children}</div>}
    </div>
  );
}
