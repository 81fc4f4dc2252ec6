//! Applies the deny rules: first those that need no caller, and later those that name one.

use drawgate_node::Principal;

use crate::auth::check_deny_rules;
use crate::context::RequestContext;
use crate::refusal::Refusal;

pub(crate) fn by_address(context: &RequestContext<'_>) -> Result<(), Refusal> {
    check_deny_rules(context.snapshot, context.active.head.address.0, context.api.id, None)
}

pub(crate) fn by_principal(context: &RequestContext<'_>, principal: Principal<'_>) -> Result<(), Refusal> {
    check_deny_rules(context.snapshot, context.active.head.address.0, context.api.id, Some(principal))
}
