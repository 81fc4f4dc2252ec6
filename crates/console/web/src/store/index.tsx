// The routes of the Store. Only its front page is in the first download.
import './store.css';
import { lazy } from 'react';
import type { ReactNode } from 'react';
import { Route, Routes } from 'react-router';
import { NotFound } from '../shell/DeadEnds';
import { Guard } from '../shell/Guard';
import { FrontPage } from './FrontPage';

const ApiPage = lazy(() => import('./api/ApiPage'));
const Applications = lazy(() => import('./applications'));

export default function Store(): ReactNode {
  return (
    <Routes>
      <Route index element={<FrontPage />} />
      <Route path="apis/:id/*" element={<div className="page"><ApiPage /></div>} />
      <Route path="applications/*" element={<Guard roles={['subscriber']}><div className="page"><Applications /></div></Guard>} />
      <Route path="*" element={<NotFound />} />
    </Routes>
  );
}
