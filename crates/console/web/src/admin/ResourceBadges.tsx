// The labels that follow a resource's name.
import type { ReactNode } from 'react';
import { Badge } from '../ui/Badge';
import type { Collection, Kind, Resource } from './kind';

export function ResourceBadges<C extends Collection>({ kind, resource }: { kind: Kind<C>; resource: Resource<C> }): ReactNode {
  return (
    <>
      {resource.name === kind.builtIn && <Badge>Built in</Badge>}
      {kind.badges?.(resource)}
    </>
  );
}
