// A text that stays in the manifest when it is empty, because its presence means something.
import type { ReactNode } from 'react';
import { Field, useField } from '../../form';
import type { FieldProps } from '../../form';

interface Props extends FieldProps {
  type?: 'password';
  required?: boolean;
  placeholder?: string;
  multiline?: boolean;
}

export function KeptTextField({ path, label, hint, multiline, type, ...attributes }: Props): ReactNode {
  const field = useField<string>(path);
  const shared = { ...attributes, ...field.control, className: 'mono', spellCheck: false, value: field.value ?? '' };
  return (
    <Field field={field} label={label} hint={hint}>
      {multiline ? (
        <textarea {...shared} rows={5} onChange={({ target }) => field.set(target.value)} />
      ) : (
        <input {...shared} type={type} autoComplete={type ? 'new-password' : 'off'} onChange={({ target }) => field.set(target.value)} />
      )}
    </Field>
  );
}
