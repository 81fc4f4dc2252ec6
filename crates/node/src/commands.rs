//! What a node does because control asks.

use std::pin::Pin;
use std::sync::Arc;

use drawgate_model::health::GatewayHealth;
use drawgate_model::protocol::{CommandError, CommandResult, NodeCommand};

pub type Running = Pin<Box<dyn Future<Output = Result<CommandResult, CommandError>> + Send>>;

pub trait CommandHandler: Send + Sync {
    fn run(self: Arc<Self>, command: NodeCommand) -> Running;

    fn gateway_health(&self) -> Option<GatewayHealth> {
        None
    }
}
