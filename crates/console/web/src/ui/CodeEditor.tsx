// An editor for YAML, JSON or plain text, which loads when it is first needed.
import { lazy, Suspense } from 'react';
import type { ReactNode } from 'react';
import { Spinner } from './Loaded';

export interface CodeEditorProps {
  label: string;
  value: string;
  /** Without it, the text is read-only. */
  onChange?: (text: string) => void;
  /** From 1. */
  errorLine?: number;
  /** No YAML colours. */
  plain?: boolean;
}

const CodeMirror = lazy(() => import('./CodeMirror'));

export function CodeEditor(props: CodeEditorProps): ReactNode {
  return <Suspense fallback={<Spinner />}><CodeMirror {...props} /></Suspense>;
}
