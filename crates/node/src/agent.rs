//! What a node does because control asks.

use std::pin::Pin;
use std::sync::Arc;

use drawgate_model::health::GatewayHealth;
use drawgate_model::protocol::{Errand, Finding, Undone};

pub type Running = Pin<Box<dyn Future<Output = Result<Finding, Undone>> + Send>>;

pub trait Agent: Send + Sync {
    fn run(self: Arc<Self>, errand: Errand) -> Running;

    fn gateway_health(&self) -> Option<GatewayHealth> {
        None
    }
}
