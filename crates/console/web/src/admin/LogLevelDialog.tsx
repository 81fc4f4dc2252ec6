// Changes how much one node or all of them log, without a restart.
import type { ReactNode } from 'react';
import { FormDialog, RadioField, SelectField } from '../form';
import { Problem, rest } from '../rest/client';
import type { Body } from '../rest/client';

export type LogLevelChange = Body<'/log-level', 'put'>;

const LEVELS = ['error', 'warn', 'info', 'debug'];
const DURATIONS = [
  { value: '5m', label: '5 minutes' },
  { value: '15m', label: '15 minutes' },
  { value: '1h', label: '1 hour' },
  { value: '24h', label: '24 hours' },
];

async function save({ body }: { body: LogLevelChange }) {
  const reply = await rest.PUT('/log-level', { body });
  const { changed = [], unanswered = [] } = reply.data ?? {};
  if (unanswered.length === 0) return reply;
  throw new Problem({ detail: `No answer came from ${unanswered.join(', ')}.${changed.length > 0 ? ` The level has changed on ${changed.join(', ')}.` : ''}` });
}

export function LogLevelDialog({ initial, nodes, onClose }: { initial: LogLevelChange; nodes: string[]; onClose: () => void }): ReactNode {
  return (
    <FormDialog title="Change the log level" submit="Change" initial={initial} save={save} done="Log level changed" onClose={onClose}>
      <SelectField path="node" label="Node" options={nodes} none="All nodes" hint="The roles of one process share a level." />
      <RadioField path="level" label="Level" options={LEVELS} />
      <SelectField path="for" label="For" options={DURATIONS} none="Until the node restarts" hint={<>Then it goes back to the setting <code>log.level</code>.</>} />
    </FormDialog>
  );
}
