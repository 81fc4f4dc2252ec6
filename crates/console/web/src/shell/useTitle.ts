// Names the browser's tab after the page.
import { useContext, useEffect } from 'react';
import { SiteContext } from './site';

export function useTitle(title?: string): void {
  const site = useContext(SiteContext)?.name;
  useEffect(() => {
    document.title = [title, site].filter(Boolean).join(' · ');
  }, [title, site]);
}
