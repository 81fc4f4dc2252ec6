//! The client credentials grant (RFC 6749, 4.4).

use drawgate_node::Subject;

use super::Granted;
use crate::client::Client;
use crate::error::Result;
use crate::form::Form;
use crate::manager::Context;

pub(crate) fn grant(context: &Context<'_>, client: &Client<'_>, form: &Form) -> Result<Granted> {
    Ok(Granted::Client { scopes: client.granted(context.replica(), &Subject::Client, form.scopes()?) })
}
