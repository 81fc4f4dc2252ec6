// An API's average rating, if it has one.
import type { ReactNode } from 'react';
import type { Item } from '../rest/client';
import { Icon } from '../ui/Icon';

export function AverageRating({ rating: { average, count } }: Pick<Item<'/store/apis'>, 'rating'>): ReactNode {
  if (average == null) return null;
  return (
    <span className="average-rating" role="img" aria-label={`${average.toFixed(1)} out of 5, from ${count} ${count === 1 ? 'rating' : 'ratings'}`}>
      <Icon name="star" size={14} /> <strong>{average.toFixed(1)}</strong> <span className="muted">({count})</span>
    </span>
  );
}
