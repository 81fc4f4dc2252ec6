// The routes of the Store area.
import type { ReactNode } from 'react';
import { Route, Routes } from 'react-router';
import { NotFound } from '../shell/DeadEnds';

export default function Store(): ReactNode {
  return (
    <Routes>
      <Route path="*" element={<NotFound />} />
    </Routes>
  );
}
