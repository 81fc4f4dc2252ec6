// The routes of the Publisher area.
import './publisher.css';
import type { ReactNode } from 'react';
import { Route, Routes } from 'react-router';
import { NotFound } from '../shell/DeadEnds';
import { Guard } from '../shell/Guard';
import { ApiPages } from './api/ApiPages';
import { ApiList } from './ApiList';
import { NewApi } from './NewApi';

export default function Publisher(): ReactNode {
  return (
    <Routes>
      <Route index element={<ApiList />} />
      <Route path="new" element={<Guard roles={['creator']}><NewApi /></Guard>} />
      <Route path="apis/:id/*" element={<ApiPages />} />
      <Route path="*" element={<NotFound />} />
    </Routes>
  );
}
