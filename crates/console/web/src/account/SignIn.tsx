// Signs in with a password or through a provider, then goes back to where the user was.
import type { ReactNode } from 'react';
import { Link, Navigate, useSearchParams } from 'react-router';
import { Form, TextField, useForm } from '../form';
import { useAccountLink, useReturnTo, useSite } from '../shell/site';
import { Notice } from '../ui/Notice';
import { Doorway, Providers, signIn } from './Doorway';

const FAILURES = new Map([
  ['refused', 'The provider did not let you in.'],
  ['expired', 'That sign-in took too long, or began in another browser. Try again.'],
  ['groups', 'The provider left out your groups, probably because you are in too many, so you cannot be signed in. Tell an administrator.'],
  ['locked', 'Your account is locked. Ask an administrator.'],
]);

export function SignIn(): ReactNode {
  const site = useSite();
  const returnTo = useReturnTo();
  const failure = useSearchParams()[0].get('error');
  const signUp = useAccountLink('sign-up');
  const forgot = useAccountLink('forgot');
  const form = useForm({ initial: { user: '', password: '' }, save: ({ body }) => signIn(body.user, body.password) });
  if (site.me) return <Navigate to={returnTo} replace />;
  return (
    <Doorway title="Sign in" lead={`Welcome back to ${site.name}.`} footer={site.signup !== 'off' && <>New here? <Link to={signUp}>Create an account</Link></>}>
      {failure && <Notice tone="danger">{FAILURES.get(failure) ?? 'Signing in through the provider failed. Try again, or ask an administrator.'}</Notice>}
      <Providers />
      {site.local_sign_in && (
        <Form form={form} submit="Sign in">
          <TextField path="user" label="User name" required autoFocus autoComplete="username" autoCapitalize="none" />
          <TextField path="password" label="Password" type="password" required autoComplete="current-password" />
          <Link className="small" to={forgot}>Forgot your password?</Link>
        </Form>
      )}
      {!site.local_sign_in && site.providers.length === 0 && <Notice tone="warning">No way to sign in has been set up. Ask an administrator.</Notice>}
    </Doorway>
  );
}
