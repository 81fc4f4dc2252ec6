//! Large replies that strangers may ask for. Readers of the same bytes share one copy, so those who stall cost little.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Weak};

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use drawgate_model::snapshot::Digest;
use parking_lot::Mutex;

/// The HTTP server copies what it is handed, so it is handed this much at a time.
const PIECE: usize = 32 << 10;

static UNDER_WAY: Mutex<BTreeMap<Digest, Weak<Box<[u8]>>>> = Mutex::new(BTreeMap::new());

/// The bytes are boxed, because a weak reference would keep the room of an `Arc<[u8]>` taken.
struct Shared(Arc<Box<[u8]>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn shared(text: String) -> Shared {
    let (digest, mut under_way) = (drawgate_tokens::digest(text.as_bytes()), UNDER_WAY.lock());
    Shared(under_way.get(&digest).and_then(Weak::upgrade).unwrap_or_else(|| {
        let bytes = Arc::new(text.into_bytes().into_boxed_slice());
        under_way.retain(|_, bytes| bytes.strong_count() > 0);
        under_way.insert(digest, Arc::downgrade(&bytes));
        bytes
    }))
}

pub(super) fn reply(media_type: &'static str, text: String) -> Response {
    let (length, whole) = (text.len(), Bytes::from_owner(shared(text)));
    let piece = move |start: usize| Ok::<_, Infallible>(whole.slice(start..length.min(start + PIECE)));
    let body = Body::from_stream(futures_util::stream::iter((0..length).step_by(PIECE).map(piece)));
    ([(CONTENT_TYPE, media_type)], [(CONTENT_LENGTH, length)], body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_of_the_same_text_share_it_for_as_long_as_one_reads() {
        let [one, two, other] = ["same", "same", "other"].map(|text| shared(text.into()).0);
        assert!(Arc::ptr_eq(&one, &two) && **other == *b"other");
        let remembered = Arc::downgrade(&one);
        drop((one, two));
        assert!(remembered.upgrade().is_none());
    }
}
