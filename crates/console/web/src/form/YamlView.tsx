// A form's whole manifest, as text.
import { useMemo } from 'react';
import type { ReactNode } from 'react';
import { CodeEditor } from '../ui/CodeEditor';
import type { FormState } from './useForm';
import { lineOf, toYaml } from './yaml';

export default function YamlView({ form, readOnly }: { form: FormState; readOnly?: boolean }): ReactNode {
  const text = useMemo(() => form.text ?? toYaml(form.value), [form.text, form.value]);
  const problem = form.failure?.problem;
  const line = problem?.field ? lineOf(text, problem.field) : problem?.line;
  return <CodeEditor label="Manifest as YAML" value={text} onChange={readOnly ? undefined : form.setText} errorLine={line} />;
}
