// An API's logo, or else its initials on a colour that its name decides.
import { useState } from 'react';
import type { CSSProperties, ReactNode } from 'react';

export function ApiLogo({ name, src, size = 40 }: { name: string; src?: string | null; size?: number }): ReactNode {
  const [broken, setBroken] = useState<string>();
  const box = { width: size, height: size };
  if (src && src !== broken) return <img className="api-logo" src={src} alt="" loading="lazy" style={box} onError={() => setBroken(src)} />;
  const initials = (name.match(/[\p{L}\p{N}]+/gu) ?? ['?']).slice(0, 2).map((word) => [...word][0]);
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 7);
  const style = { ...box, fontSize: size * 0.38, '--hue': hue } as CSSProperties;
  return <span className="api-logo initials" style={style} aria-hidden>{initials.join('')}</span>;
}
