//! The slow part of saving a manifest, done before the transaction so that it holds up no other writer.

use drawgate_document::Fault;
use drawgate_model::Method;
use drawgate_model::manifest::{Api, Auth, Manifest, Operation};
use drawgate_openapi::Description;
use drawgate_storage::definitions::Definition;
use drawgate_storage::owners;

use crate::{Caller, Control, Result, off_thread};

pub(crate) struct Prepared {
    /// An API's operations are filled in, and its description and any password are taken out.
    pub manifest: Manifest,
    pub definition: Option<Definition>,
    pub password_hash: Option<String>,
    pub notes: Vec<String>,
}

impl Control {
    pub(crate) async fn prepare(&self, caller: &Caller, manifest: Manifest) -> Result<Prepared> {
        caller.check_may_write(manifest.kind())?;
        let mut prepared = off_thread(move || Prepared::new(manifest)).await?;
        if let Manifest::User(user) = &mut prepared.manifest
            && let Some(password) = user.password.take()
        {
            let stored =
                owners::find(&mut self.database.read().await?, &user.name).await?.and_then(|owner| owner.password_hash);
            // The same password keeps its hash, so that applying it again changes nothing.
            let same = stored.is_some() && self.passwords.verify(password.clone(), stored.clone()).await?;
            prepared.password_hash = if same { stored } else { Some(self.passwords.hash(password).await?) };
        }
        Ok(prepared)
    }
}

impl Prepared {
    pub(crate) fn new(mut manifest: Manifest) -> Result<Self> {
        let (mut definition, mut notes, mut derived) = (None, Vec::new(), false);
        if let Manifest::Api(api) = &mut manifest {
            if let Some(openapi) = api.openapi.take() {
                if openapi.is_string() {
                    return Err(Fault::in_field(
                        "openapi",
                        "expected the description itself; only the `drawgate` command reads files",
                    )
                    .into());
                }
                let description = Description::read(&openapi).map_err(|fault| fault.under("openapi"))?;
                derived = api.operations.is_none();
                if derived {
                    api.operations = Some(operations_of(api, &description)?);
                }
                (definition, notes) = (Some(Definition::new(openapi.to_string())), description.notes);
            }
            api.operations.get_or_insert_with(|| vec![Operation::new(Method::any(), "/*".into())]);
        }
        // The author of derived operations wrote no `operations`, so the fault is in the description.
        manifest.check().map_err(|fault| match derived && fault.field.starts_with("operations") {
            true => Fault::in_field("openapi.paths", fault.message),
            false => fault,
        })?;
        Ok(Self { manifest, definition, password_hash: None, notes })
    }
}

/// The operations that a description gives an API.
pub(crate) fn operations_of(api: &Api, description: &Description) -> Result<Vec<Operation>> {
    let operation = |described: &drawgate_openapi::Operation| -> std::result::Result<Operation, String> {
        let mut operation = Operation::new(described.method.parse()?, described.path.clone());
        if !api.auth.contains(&Auth::None) {
            operation.scopes =
                described.scopes.iter().map(|scope| scope.parse()).collect::<std::result::Result<_, _>>()?;
        }
        Ok(operation)
    };
    let located = |it: &drawgate_openapi::Operation| {
        operation(it).map_err(|why| Fault::in_field(format!("openapi.paths.{}", it.path), why).into())
    };
    description.operations.iter().map(located).collect()
}
