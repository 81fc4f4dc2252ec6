// The form of a page that edits some fields of an API's draft.
import { createContext, useContext } from 'react';
import type { ReactNode } from 'react';
import { Form, useForm } from '../../form';
import type { FormState } from '../../form';
import { saveDraft } from './draft';
import type { Api } from './draft';
import { Restricted, useRefusals } from './permissions';

/** The whole draft, for fields deep inside it whose choices depend on the rest. */
export const DraftContext = createContext<Api | null>(null);

export function useDraft(): Api {
  const api = useContext(DraftContext);
  if (!api) throw new Error("useDraft needs an API's page around it.");
  return api;
}

export const SAVED = 'Draft saved';

interface Props {
  api: Api;
  /** Fields that publishers may change too, and that therefore guard themselves. */
  terms?: ReactNode;
  children: ReactNode | ((form: FormState<Api>) => ReactNode);
}

export function DraftForm({ api, terms, children }: Props): ReactNode {
  const { edit } = useRefusals(api);
  const form = useForm({ initial: api, save: saveDraft, done: SAVED });
  return (
    <Form form={form} page submit="Save draft" readOnly={!!edit && !terms}>
      <Restricted reason={edit}>{typeof children === 'function' ? children(form) : children}</Restricted>
      {terms}
    </Form>
  );
}
