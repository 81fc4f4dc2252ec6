// A small form in a dialog, which closes once it is saved.
import { useState } from 'react';
import type { ReactNode } from 'react';
import { Modal } from '../ui/Modal';
import { toast } from '../ui/Toasts';
import { Form } from './Form';
import { useForm } from './useForm';
import type { FormOptions } from './useForm';

interface Props<T, R> extends Omit<FormOptions<T, R>, 'onConflict'> {
  title: string;
  submit?: string;
  danger?: boolean;
  wide?: boolean;
  yaml?: boolean;
  onClose: () => void;
  children: ReactNode | ((value: T) => ReactNode);
}

export function FormDialog<T extends object, R>({ title, submit, danger, wide, yaml, onClose, children, ...options }: Props<T, R>): ReactNode {
  // A later read may bring a change that the user has not seen, because the dialog covers the page.
  const [seenEtag] = useState(options.etag);
  const form = useForm({
    ...options,
    etag: seenEtag,
    // The dialog closes, so that the user sees what changed before being asked again.
    onConflict: (problem) => {
      onClose();
      toast(problem.message, 'danger');
    },
    onDone: (result: R) => {
      onClose();
      return options.onDone?.(result);
    },
  });
  return (
    <Modal title={title} wide={wide} onClose={onClose}>
      <Form form={form} submit={submit} danger={danger} yaml={yaml} onCancel={onClose}>
        {typeof children === 'function' ? children(form.value) : children}
      </Form>
    </Modal>
  );
}
