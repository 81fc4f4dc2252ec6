// The frame around every page. It reads the site before anything else is drawn.
import { Suspense, useLayoutEffect } from 'react';
import type { ReactNode } from 'react';
import { Outlet, ScrollRestoration } from 'react-router';
import { rest } from '../rest/client';
import { SITE_KEY, useRead } from '../rest/queries';
import { Loaded, Spinner } from '../ui/Loaded';
import { Toasts } from '../ui/Toasts';
import { applyBrand } from './brand';
import { Header } from './Header';
import { SiteContext } from './site';

export function Shell(): ReactNode {
  const query = useRead(SITE_KEY, () => rest.GET('/site'));
  const color = query.data?.color;
  useLayoutEffect(() => {
    if (color) applyBrand(color);
  }, [color]);
  return (
    <Loaded query={query}>
      {(site) => (
        <SiteContext value={site}>
          <a className="skip-link" href="#content">Skip to the content</a>
          <Header />
          <main id="content" tabIndex={-1}>
            <Suspense fallback={<Spinner />}>
              <Outlet />
            </Suspense>
          </main>
          <Toasts />
          <ScrollRestoration />
        </SiteContext>
      )}
    </Loaded>
  );
}
