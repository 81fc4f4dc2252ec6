// A table whose rows become small cards on a phone.
import type { ReactNode } from 'react';

export interface Column<T> {
  header: string;
  cell: (row: T) => ReactNode;
  /** Buttons: set to the right, under a header that only screen readers get. */
  actions?: boolean;
  /** Set to the right, so that digits line up. */
  numeric?: boolean;
}

interface Props<T> {
  label: string;
  rows: T[];
  columns: Column<T>[];
  /** The default is the row's `id`, or else its place. */
  rowKey?: (row: T) => string | number;
  /** Short cells, which stay a table on a phone. */
  dense?: boolean;
}

export function Table<T>({ label, rows, columns, rowKey, dense }: Props<T>): ReactNode {
  return (
    <div className={dense ? 'table dense' : 'table'}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ header, actions, numeric }) => (
              <th key={header} scope="col" className={numeric ? 'numeric' : undefined}><span className={actions ? 'sr-only' : undefined}>{header}</span></th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={rowKey?.(row) ?? (row as { id?: string }).id ?? index}>
              {columns.map(({ header, cell, actions, numeric }) => (
                <td key={header} data-label={header} className={actions ? 'actions' : numeric ? 'numeric' : undefined}><div>{cell(row)}</div></td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
