// An API's comments with their replies, beside its rating.
import { useState } from 'react';
import type { ReactNode } from 'react';
import { Form, TextAreaField, useForm } from '../../form';
import { byId, rest } from '../../rest/client';
import type { Item } from '../../rest/client';
import { usePaged } from '../../rest/queries';
import { useAccountLink, useMe } from '../../shell/site';
import { Badge } from '../../ui/Badge';
import { Button, LinkButton } from '../../ui/Button';
import { Card } from '../../ui/Card';
import { ConfirmButton } from '../../ui/Confirm';
import { Empty } from '../../ui/Empty';
import { PagedList } from '../../ui/Loaded';
import { Notice } from '../../ui/Notice';
import { Time } from '../../ui/Time';
import type { StoreApi } from '../subscriptions';
import { RatingCard } from './RatingCard';

type Comment = Item<'/store/apis/{id}/comments'>;

function CommentForm({ api, replyTo, onClose }: { api: StoreApi; replyTo?: string; onClose?: () => void }): ReactNode {
  const form = useForm({
    initial: { text: '', reply_to: replyTo },
    save: (edit) => rest.POST('/store/apis/{id}/comments', { ...byId(api.id), ...edit }),
    onDone: onClose,
  });
  return (
    <Form form={form} submit={replyTo ? 'Post reply' : 'Post comment'} onCancel={onClose}>
      <TextAreaField path="text" label={replyTo ? 'Your reply' : 'Your comment'} required autoFocus={!!replyTo} />
    </Form>
  );
}

function CommentView({ api, comment, isReply }: { api: StoreApi; comment: Comment; isReply?: boolean }): ReactNode {
  const [replying, setReplying] = useState(false);
  const me = useMe();
  const author = comment.author ?? 'A former user';
  const remove = () => rest.DELETE('/store/apis/{id}/comments/{comment}', { params: { path: { id: api.id, comment: comment.id } } });
  return (
    <article className="comment" aria-label={`${isReply ? 'Reply' : 'Comment'} by ${author}`}>
      <span className="avatar" aria-hidden>{[...author][0]}</span>
      <div className="stack tight grow">
        <div className="row">
          <strong className="truncate">{author}</strong>
          {comment.by_publisher && <Badge tone="accent">Publisher</Badge>}
          <span className="hint"><Time at={comment.created_at} /></span>
        </div>
        <p className="plain-text">{comment.text}</p>
        <div className="row comment-buttons">
          {me && !isReply && <Button variant="ghost" small onClick={() => setReplying(true)}>Reply</Button>}
          {comment.may_delete && (
            <ConfirmButton label="Delete" variant="ghost" small danger title="Delete this comment?" action={remove} done="Comment deleted">
              {comment.replies.length > 0 ? 'Its replies go with it.' : 'This cannot be undone.'}
            </ConfirmButton>
          )}
        </div>
        {comment.replies.map((reply) => <CommentView key={reply.id} api={api} comment={reply} isReply />)}
        {replying && <CommentForm api={api} replyTo={comment.id} onClose={() => setReplying(false)} />}
      </div>
    </article>
  );
}

export function Feedback({ api }: { api: StoreApi }): ReactNode {
  const me = useMe();
  const signIn = <LinkButton small to={useAccountLink('sign-in')}>Sign in</LinkButton>;
  const comments = usePaged(['comments', api.id], (cursor) => rest.GET('/store/apis/{id}/comments', { params: { path: { id: api.id }, query: { cursor } } }));
  return (
    <div className="split">
      <Card title="Comments">
        {me ? <CommentForm api={api} /> : <Notice action={signIn}>Sign in to rate this API or to comment.</Notice>}
        <PagedList list={comments} empty={<Empty icon="comment" title="No comments yet">Ask a question, or tell others how it went.</Empty>}>
          {(items) => <ul className="plain-list">{items.map((comment) => <li key={comment.id}><CommentView api={api} comment={comment} /></li>)}</ul>}
        </PagedList>
      </Card>
      <RatingCard api={api} />
    </div>
  );
}
