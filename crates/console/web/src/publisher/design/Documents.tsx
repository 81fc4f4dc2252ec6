// An API's Markdown documents: their list, and the page that writes one.
import { useDeferredValue } from 'react';
import type { ReactNode } from 'react';
import { Link, useNavigate, useSearchParams } from 'react-router';
import { Form, TextAreaField, TextField } from '../../form';
import { byId, data, ifMatch, rest } from '../../rest/client';
import type { Item } from '../../rest/client';
import { useAction } from '../../rest/useAction';
import { NotFound } from '../../shell/DeadEnds';
import { IconButton, LinkButton } from '../../ui/Button';
import { Card } from '../../ui/Card';
import { ConfirmButton } from '../../ui/Confirm';
import { Empty } from '../../ui/Empty';
import { Loaded } from '../../ui/Loaded';
import { Markdown } from '../../ui/Markdown';
import { Table } from '../../ui/Table';
import type { Column } from '../../ui/Table';
import { pageOf, saveDraft, useWithTag } from '../api/draft';
import type { Api } from '../api/draft';
import { FileField } from '../fields/FileField';
import { useListItem } from './useListItem';

type Document = Item<'/apis/{id}/documents'>;

interface Read {
  api: Api;
  content: Document[];
}

async function readDocuments({ id }: Api): Promise<Document[]> {
  return (await data(rest.GET('/apis/{id}/documents', byId(id)))).items;
}

function List({ api, content: documents }: Read): ReactNode {
  const editor = pageOf(api, 'documents/edit');
  const save = (next: Document[], headers: Record<string, string>) => saveDraft({ headers, body: { ...api, documents: next } });
  const without = (document: Document) => documents.filter((each) => each !== document);
  const raise = useAction((document: Document) => save(without(document).toSpliced(documents.indexOf(document) - 1, 0, document), ifMatch(api.meta.etag)));
  const add = <LinkButton to={editor} variant={documents.length > 0 ? 'secondary' : 'primary'} icon="plus">Add document</LinkButton>;
  if (documents.length === 0) return <Empty icon="file" title="No documents yet" action={add}>Write guides in Markdown, such as how to get started. The Store shows them beside the reference.</Empty>;
  const columns: Column<Document>[] = [
    { header: 'Title', cell: ({ title }) => <Link to={`${editor}?${new URLSearchParams({ title })}`}>{title}</Link> },
    {
      header: 'Actions',
      actions: true,
      cell: (document) => (
        <>
          {document !== documents[0] && <IconButton icon="arrow-up" label={`Move ${document.title} up`} busy={raise.isPending} onClick={() => raise.mutate(document)} />}
          <ConfirmButton
            label="Delete"
            title={`Delete ${document.title}?`}
            small
            danger
            variant="ghost"
            icon="trash"
            etag={api.meta.etag}
            action={(headers) => save(without(document), headers)}
            done="Document deleted"
          >
            <p>It leaves the Store at once. This cannot be undone.</p>
          </ConfirmButton>
        </>
      ),
    },
  ];
  return (
    <Card title="Documents" description="The Store shows them in this order, as soon as they are saved." actions={add}>
      <Table label="Documents" rows={documents} columns={columns} rowKey={({ title }) => title} />
    </Card>
  );
}

function Editor({ api, content: documents }: Read): ReactNode {
  const navigate = useNavigate();
  const title = useSearchParams()[0].get('title');
  const back = () => navigate(pageOf(api, 'documents'));
  const matches = title ? (document: Document) => document.title === title : undefined;
  const { form, missing } = useListItem({ api, list: 'documents', items: documents, matches, blank: { title: '', content: '' }, done: 'Document saved', onDone: back });
  const previewed = useDeferredValue(form.value.content);
  if (missing) return <NotFound />;
  return (
    <Form form={form} page submit="Save document" onCancel={back}>
      <div className="publisher-halves">
        <Card title={title ? 'Edit document' : 'New document'}>
          <TextField path="title" label="Title" required />
          <TextAreaField path="content" label="Markdown" required mono rows={16} hint="HTML in it is never run." />
          <FileField label="Replace the text with a file" accept=".md,.markdown,.txt" onRead={(text) => form.set('content', text)} />
        </Card>
        <Card title="Preview">{previewed ? <Markdown text={previewed} /> : <p className="muted">What you write shows here as it will in the Store.</p>}</Card>
      </div>
    </Form>
  );
}

export function Documents({ api }: { api: Api }): ReactNode {
  return <Loaded query={useWithTag(api.id, 'documents', readDocuments)}>{(read) => <List {...read} />}</Loaded>;
}

export function DocumentPage({ api }: { api: Api }): ReactNode {
  return <Loaded query={useWithTag(api.id, 'document', readDocuments)}>{(read) => <Editor {...read} />}</Loaded>;
}
