// The whole draft, as YAML.
import type { ReactNode } from 'react';
import YamlView from '../../form/YamlView';
import { Card } from '../../ui/Card';
import type { Api } from './draft';
import { DraftForm } from './DraftForm';
import { useRefusals } from './permissions';

export default function Manifest({ api }: { api: Api }): ReactNode {
  const { edit } = useRefusals(api);
  return (
    <DraftForm api={api} wholeManifest>
      {(form) => (
        <Card title="Manifest" description="Everything that the forms edit, but for the definition, the documents and the logo.">
          <YamlView form={form} readOnly={!!edit} />
        </Card>
      )}
    </DraftForm>
  );
}
