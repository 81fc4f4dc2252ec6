// A small form in a dialog, which closes once it is saved.
import type { ReactNode } from 'react';
import { Modal } from '../ui/Modal';
import { Form } from './Form';
import { useForm } from './useForm';
import type { FormOptions } from './useForm';

interface Props<T, R> extends FormOptions<T, R> {
  title: string;
  submit?: string;
  danger?: boolean;
  wide?: boolean;
  yaml?: boolean;
  onClose: () => void;
  children: ReactNode | ((value: T) => ReactNode);
}

export function FormDialog<T extends object, R>({ title, submit, danger, wide, yaml, onClose, children, ...options }: Props<T, R>): ReactNode {
  const form = useForm({
    ...options,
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
