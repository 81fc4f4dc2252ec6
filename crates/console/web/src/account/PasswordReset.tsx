// Asks for a link that resets a password, and sets the new one from that link.
import { useState } from 'react';
import type { ReactNode } from 'react';
import { Link, useLocation, useNavigate } from 'react-router';
import { Form, TextField, useForm } from '../form';
import { rest } from '../rest/client';
import { useAccountLink, useSite } from '../shell/site';
import { Empty } from '../ui/Empty';
import { Doorway, NewPasswordField } from './Doorway';

export function Forgot(): ReactNode {
  const site = useSite();
  const [sent, setSent] = useState(false);
  const form = useForm({ initial: { user: '' }, save: (edit) => rest.POST('/password-resets', edit), onDone: () => setSent(true) });
  return (
    <Doorway title="Reset your password" footer={<Link to={useAccountLink('sign-in')}>Back to sign-in</Link>}>
      {!site.sends_email && <Empty icon="user" title="Ask an administrator">This site sends no email. An administrator can give you a link that resets your password.</Empty>}
      {sent && <Empty icon="mail" title="Check your email">If there is such an account, we have sent it a link.</Empty>}
      {site.sends_email && !sent && (
        <Form form={form} submit="Send a link">
          <TextField path="user" label="User name or email" required autoFocus autoComplete="username" autoCapitalize="none" />
        </Form>
      )}
    </Doorway>
  );
}

export function Reset(): ReactNode {
  const navigate = useNavigate();
  const form = useForm({
    initial: { token: useLocation().hash.slice(1), password: '' },
    save: (edit) => rest.POST('/password-resets/complete', edit),
    done: 'Password changed',
    onDone: () => navigate('/account/sign-in', { replace: true }),
  });
  return (
    <Doorway title="Choose a new password" footer={<>Has the link expired? <Link to="/account/forgot">Get a new one</Link></>}>
      <Form form={form} submit="Set password"><NewPasswordField path="password" label="New password" /></Form>
    </Doorway>
  );
}
