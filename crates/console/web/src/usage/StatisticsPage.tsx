// The page of the statistics over all APIs, which the Publisher and Admin areas each load when it is asked for.
import { lazy } from 'react';
import type { ReactNode } from 'react';
import { PageHeader } from '../ui/PageHeader';

const Statistics = lazy(() => import('./Statistics'));

export function StatisticsPage({ description }: { description: string }): ReactNode {
  return <><PageHeader title="Statistics" description={description} /><Statistics /></>;
}
