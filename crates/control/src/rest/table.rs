//! The routes, and their description. That takes megabytes to build, so it waits until someone asks for it.

use std::sync::Arc;

use axum::Router;
use axum::routing::MethodRouter;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::PREFIX;
use crate::Control;

type Describe = fn() -> UtoipaMethodRouter<Arc<Control>>;

/// The handlers of one path.
pub(super) struct Route {
    pub handlers: Vec<(String, MethodRouter<Arc<Control>>)>,
    pub describe: Describe,
}

/// From handlers with `#[utoipa::path]`, so that what is served and what is described cannot differ.
macro_rules! routes {
    ($($handler:ident),+) => {
        utoipa_axum::paste! {
            $crate::rest::table::Route {
                handlers: vec![$((
                    <[<__path_ $handler>] as utoipa::Path>::path(),
                    <[<__path_ $handler>] as utoipa::Path>::methods()
                        .iter()
                        .map(utoipa_axum::PathItemExt::to_method_filter)
                        .fold(axum::routing::MethodRouter::new(), |all, method| all.on(method, $handler)),
                )),+],
                describe: || utoipa_axum::routes!($($handler),+),
            }
        }
    };
}
pub(super) use routes;

pub(super) struct Routes(Vec<Route>);

impl Routes {
    pub(super) fn of(routes: impl Into<Vec<Route>>) -> Self {
        Self(routes.into())
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(super) fn into_router(self) -> Router<Arc<Control>> {
        let handlers = self.0.into_iter().flat_map(|route| route.handlers);
        handlers.fold(Router::new(), |router, (path, handler)| router.route(&format!("{PREFIX}{path}"), handler))
    }

    pub(super) fn into_openapi(self) -> utoipa::openapi::OpenApi {
        let all: Vec<_> = self.0.iter().map(|route| (route.describe)()).collect();
        // Of two types with one name, the document would silently keep the last.
        let mut known = std::collections::HashMap::new();
        for (name, schema) in all.iter().flat_map(|(schemas, ..)| schemas).filter(|_| cfg!(debug_assertions)) {
            assert!(known.insert(name, schema).is_none_or(|other| other == schema), "two schemas are called {name}");
        }
        let described = all.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::routes);
        OpenApiRouter::new().nest(PREFIX, described).into_openapi()
    }
}
