// The routes of the Publisher area.
import './publisher.css';
import { lazy } from 'react';
import type { ReactNode } from 'react';
import { Outlet, Route, Routes } from 'react-router';
import { NotFound } from '../shell/DeadEnds';
import { Guard } from '../shell/Guard';
import { SideLayout } from '../shell/SideLayout';
import type { SideLink } from '../shell/SideLayout';
import { StatisticsPage } from '../usage/StatisticsPage';
import { ApiPages } from './api/ApiPages';
import { ApiList } from './ApiList';
import { NewApi } from './NewApi';

const Explain = lazy(() => import('./diagnosis/Explain'));
const Failures = lazy(() => import('./diagnosis/Failures'));

const LINKS: SideLink[] = [
  { to: '/publisher', label: 'APIs', icon: 'box' },
  { to: '/publisher/statistics', label: 'Statistics', icon: 'chart' },
  { to: '/publisher/failures', label: 'Failed calls', icon: 'alert' },
  { to: '/publisher/explain', label: 'Explain', icon: 'search' },
];

export default function Publisher(): ReactNode {
  return (
    <Routes>
      <Route element={<SideLayout label="Publisher" links={LINKS}><Outlet /></SideLayout>}>
        <Route index element={<ApiList />} />
        <Route path="statistics" element={<StatisticsPage description="The calls to all the APIs that you work on." />} />
        <Route path="failures" element={<Failures />} />
        <Route path="explain" element={<Explain />} />
      </Route>
      <Route path="new" element={<Guard roles={['creator']}><NewApi /></Guard>} />
      <Route path="apis/:id/*" element={<ApiPages />} />
      <Route path="*" element={<NotFound />} />
    </Routes>
  );
}
