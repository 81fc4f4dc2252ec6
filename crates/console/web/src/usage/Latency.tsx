// How long calls took: over time, as a distribution, and as percentiles.
import { useState } from 'react';
import type { ReactNode } from 'react';
import { Card } from '../ui/Card';
import { Empty } from '../ui/Empty';
import { durationText } from '../ui/quantities';
import { Table } from '../ui/Table';
import type { Column } from '../ui/Table';
import { Segmented } from '../ui/Tabs';
import { DistributionChart } from './charts/DistributionChart';
import { LatencyChart } from './charts/LatencyChart';
import { PART_NAMES, PARTS } from './figures';
import type { Part, Usage } from './figures';

const MEANINGS: Record<Part, string> = {
  total: 'From the arrival of a call until its reply began.',
  gateway: "The gateway's own time, without the waits for backends and for the caller's body.",
  backend: 'The wait for backends, of the calls that had one.',
};

const MEASURES = { mean: 'Mean', p50: 'p50', p90: 'p90', p95: 'p95', p99: 'p99', p999: 'p99.9', max: 'Slowest' };
type Measure = keyof typeof MEASURES;

export function Latency({ usage }: { usage: Usage }): ReactNode {
  const [part, setPart] = useState<Part>('total');
  const { latency } = usage.totals;
  if (!latency) return null;
  const none = !latency[part] && <Empty icon="server" title="No call waited for a backend" />;
  const columns: Column<Measure>[] = [
    { header: 'Measure', cell: (measure) => MEASURES[measure] },
    ...PARTS.map((each) => ({ header: PART_NAMES[each], numeric: true, cell: (measure: Measure) => (latency[each] ? durationText(latency[each][measure]) : '–') })),
  ];
  return (
    <>
      <Card title="Latency" description={MEANINGS[part]} actions={<Segmented label="Part of the latency" options={PARTS} names={PART_NAMES} value={part} onChange={setPart} />}>
        {none || <LatencyChart usage={usage} part={part} />}
      </Card>
      <div className="usage-halves">
        <Card title="Distribution" description={`Calls by their ${PART_NAMES[part].toLowerCase()} latency, on a logarithmic axis.`}>
          {none || <DistributionChart usage={usage} part={part} />}
        </Card>
        <Card title="Percentiles" description="Over the whole range, to within 2%.">
          <Table dense label="Percentiles" rows={Object.keys(MEASURES) as Measure[]} columns={columns} />
        </Card>
      </div>
    </>
  );
}
