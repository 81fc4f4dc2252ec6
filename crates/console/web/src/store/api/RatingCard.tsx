// An API's rating, and the user's own.
import type { ReactNode } from 'react';
import { byId, rest } from '../../rest/client';
import { useAction } from '../../rest/useAction';
import { useMe } from '../../shell/site';
import { Button } from '../../ui/Button';
import { Card } from '../../ui/Card';
import { Icon } from '../../ui/Icon';
import { AverageRating } from '../AverageRating';
import type { StoreApi } from '../subscriptions';

export function RatingCard({ api }: { api: StoreApi }): ReactNode {
  const me = useMe();
  const rate = useAction((stars: number) => rest.PUT('/store/apis/{id}/rating', { ...byId(api.id), body: { stars } }));
  const withdraw = useAction(() => rest.DELETE('/store/apis/{id}/rating', byId(api.id)));
  const mine = api.my_rating ?? 0;
  return (
    <Card title="Rating" description={api.rating.count === 0 && 'Nobody has rated it yet.'} actions={<AverageRating rating={api.rating} />}>
      {me && (
        <div className="row spread">
          <div className="stars" role="group" aria-label="Your rating">
            {[1, 2, 3, 4, 5].map((stars) => (
              <button
                key={stars}
                type="button"
                className={stars <= mine ? 'lit' : undefined}
                aria-label={stars === 1 ? '1 star' : `${stars} stars`}
                aria-pressed={stars === mine}
                onClick={() => rate.mutate(stars)}
              >
                <Icon name="star" size={24} />
              </button>
            ))}
          </div>
          {mine > 0 && <Button variant="ghost" small onClick={() => withdraw.mutate()}>Remove mine</Button>}
        </div>
      )}
    </Card>
  );
}
