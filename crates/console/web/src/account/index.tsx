// The routes of the account pages.
import './account.css';
import type { ReactNode } from 'react';
import { Route, Routes } from 'react-router';
import { NotFound } from '../shell/DeadEnds';
import { Guard } from '../shell/Guard';
import { OwnAccount } from './OwnAccount';
import { Forgot, Reset } from './PasswordReset';
import { SignIn } from './SignIn';
import { SignUp, Verify } from './SignUp';

export default function Account(): ReactNode {
  return (
    <Routes>
      <Route index element={<Guard><OwnAccount /></Guard>} />
      <Route path="sign-in" element={<SignIn />} />
      <Route path="sign-up" element={<SignUp />} />
      <Route path="verify" element={<Verify />} />
      <Route path="forgot" element={<Forgot />} />
      <Route path="reset" element={<Reset />} />
      <Route path="*" element={<NotFound />} />
    </Routes>
  );
}
