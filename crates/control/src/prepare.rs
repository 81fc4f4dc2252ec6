//! The slow part of saving a manifest, done before the transaction so that it holds up no other writer.

use std::sync::Arc;

use drawgate_document::Fault;
use drawgate_http::{CertificateFacts, certified_key};
use drawgate_limits::{Level, Rules};
use drawgate_model::manifest::{Api, Auth, Certificate, Issuer, Kind, Limit, Logo, Manifest, Operation, User, Webhook};
use drawgate_model::snapshot::{IssuerSecrets, vault_place};
use drawgate_model::{Method, Secret};
use drawgate_openapi::Description;
use drawgate_storage::definitions::Definition;
use drawgate_storage::{catalog, issuers, owners, vault, webhooks};
use drawgate_tokens::{KeySet, SealingKey};

use crate::{Caller, Control, Error, Result, kinds, off_thread};

#[derive(Clone)]
pub(crate) struct Prepared {
    /// An API's operations are filled in, and its description is taken out.
    pub manifest: Manifest,
    pub definition: Option<Definition>,
    /// Whether the stored description stays though the operations change.
    pub keeps_definition: bool,
    /// The hash of a password, or what is sealed of it.
    pub hidden: Option<String>,
    /// Seals the values that are typed into an API or a sequence, and the keys of a new environment.
    pub master_key: Option<Arc<SealingKey>>,
    pub notes: Vec<String>,
    /// How many applications the owner of an application may have, unless the caller is exempt.
    pub max_applications: Option<usize>,
}

impl Control {
    pub(crate) async fn prepare(&self, caller: &Caller, manifest: Manifest) -> Result<Prepared> {
        caller.check_may_write(manifest.kind())?;
        let prepared = off_thread(move || Prepared::new(manifest)).await?;
        self.complete(caller, prepared).await
    }

    /// Prepares the manifests of an `apply`. An error has the number of its manifest.
    pub(crate) async fn prepare_all(&self, caller: &Caller, manifests: Vec<Manifest>) -> Result<Vec<Prepared>> {
        let author = caller.clone();
        let check =
            move |manifest: Manifest| author.check_may_write(manifest.kind()).and_then(|()| Prepared::new(manifest));
        let checked: Vec<_> = off_thread(move || Ok(manifests.into_iter().map(check).collect())).await?;
        let mut all = Vec::with_capacity(checked.len());
        for (index, prepared) in checked.into_iter().enumerate() {
            let completed = async { self.complete(caller, prepared?).await };
            all.push(completed.await.map_err(|error| error.in_document(Some(index)))?);
        }
        Ok(all)
    }

    /// A secret that is the same as the stored one keeps its hash or seal, so applying it again changes nothing.
    async fn complete(&self, caller: &Caller, mut prepared: Prepared) -> Result<Prepared> {
        match &mut prepared.manifest {
            Manifest::User(user) => prepared.hidden = self.hash(user).await?,
            Manifest::Secret(secret) => {
                let (sealed, _) = self.seal(caller, Kind::Secret, &secret.name, secret.value.take()).await?.unzip();
                prepared.hidden = Some(sealed.ok_or_else(|| Error::invalid("value", "a new secret needs a value"))?);
            }
            Manifest::Certificate(certificate) => {
                let (sealed, key) =
                    self.seal(caller, Kind::Certificate, &certificate.name, certificate.key.take()).await?.unzip();
                check_certificate(certificate, key.as_deref())?;
                prepared.hidden = sealed;
            }
            Manifest::Issuer(issuer) => {
                prepared.hidden = Some(serde_json::to_string(&self.prepare_issuer(issuer).await?)?)
            }
            Manifest::Webhook(webhook) => prepared.hidden = self.prepare_webhook(webhook).await?,
            Manifest::Application(application) => {
                self.config.lifetimes.check(&application.tokens)?;
                check_keys(&mut application.jwks)?;
                prepared.max_applications = (!caller.is_admin()).then_some(self.config.max_applications);
            }
            Manifest::Api(api) => self.check_networks(api)?,
            _ => {}
        }
        prepared.master_key = Some(self.config.master_key.clone());
        Ok(prepared)
    }

    async fn hash(&self, user: &mut User) -> Result<Option<String>> {
        let Some(password) = user.password.take() else { return Ok(None) };
        let stored =
            owners::find(&mut self.database.read().await?, &user.name).await?.and_then(|owner| owner.password_hash);
        let passwords = &self.config.sign_ins.passwords;
        let same = stored.is_some() && passwords.turn().await?.verify(password.clone(), stored.clone()).await?;
        Ok(if same { stored } else { Some(passwords.hash(password).await?) })
    }

    async fn prepare_issuer(&self, issuer: &mut Issuer) -> Result<IssuerSecrets> {
        check_keys(&mut issuer.jwks)?;
        issuer.ca = issuer.ca.take().map(|pem| pem.trim().replace("\r\n", "\n"));
        if let Some(pem) = &issuer.ca {
            drawgate_http::client_config(Some(pem.as_bytes()), None)
                .map_err(|bad| Error::invalid("ca", bad.to_string()))?;
        }
        for (field, url) in issuer.urls() {
            self.config.networks.check_url(url).map_err(|why| Error::invalid(field, why.to_string()))?;
        }
        let stored = issuers::find(&mut self.database.read().await?, &issuer.name)
            .await?
            .map(|it| it.sealed)
            .unwrap_or_default();
        let seal = |field, stored, given| {
            let sealed = self.seal_at(&drawgate_issuers::secret_place(&issuer.name, field), stored, given)?;
            Ok::<_, Error>(sealed.map(|(sealed, _)| sealed))
        };
        let mut sealed = IssuerSecrets::default();
        if let Some(introspection) = &mut issuer.introspection {
            let missing = || Error::invalid("introspection.client_secret", "is missing");
            sealed.introspection = Some(
                seal("introspection", stored.introspection, introspection.client_secret.take())?.ok_or_else(missing)?,
            );
        }
        if let Some(registration) = &mut issuer.registration {
            sealed.registration = seal("registration", stored.registration, registration.token.take())?;
        }
        if let Some(sign_in) = &mut issuer.sign_in {
            sealed.sign_in = seal("sign_in", stored.sign_in, sign_in.client_secret.take())?;
        }
        Ok(sealed)
    }

    async fn prepare_webhook(&self, webhook: &mut Webhook) -> Result<Option<String>> {
        self.config.networks.check_url(&webhook.url.url).map_err(|why| Error::invalid("url", why.to_string()))?;
        let mut tx = self.database.read().await?;
        let id = catalog::find::<Webhook>(&mut tx, &webhook.name).await?.unwrap_or_default();
        let stored = webhooks::secret(&mut tx, id).await?;
        Ok(self.seal_at(kinds::webhooks::SECRET_PLACE, stored, webhook.secret.take())?.map(|(sealed, _)| sealed))
    }

    async fn seal(
        &self,
        caller: &Caller,
        kind: Kind,
        name: &str,
        given: Option<Secret>,
    ) -> Result<Option<(String, Vec<u8>)>> {
        let entry = vault::find(&mut self.database.read().await?, kind, name).await?;
        let sealed = entry.filter(|entry| caller.manages_apis_of(entry.team)).and_then(|entry| entry.sealed);
        self.seal_at(&vault_place(kind, name), sealed, given)
    }

    /// The given value, or else the stored one: sealed, and in the clear.
    fn seal_at(&self, place: &str, sealed: Option<String>, given: Option<Secret>) -> Result<Option<(String, Vec<u8>)>> {
        let master = &self.config.master_key;
        let plain = match (given, &sealed) {
            (Some(given), _) => given.expose().as_bytes().to_vec(),
            (None, Some(sealed)) => master.open(place, sealed)?,
            (None, None) => return Ok(None),
        };
        // One under an older key is not kept: it might be written back after a rotation has replaced it.
        let kept =
            sealed.filter(|it| master.has_sealed(place, it) && master.open(place, it).is_ok_and(|it| it == plain));
        Ok(Some((kept.map_or_else(|| master.seal(place, &plain), Ok)?, plain)))
    }

    /// Gateways check every address they dial. This only tells the author sooner.
    fn check_networks(&self, api: &mut Api) -> Result<()> {
        for (place, backend) in api.backends_mut() {
            for (field, url) in backend.urls() {
                self.config
                    .networks
                    .check_url(url)
                    .map_err(|why| Error::invalid(format!("{place}.{field}"), why.to_string()))?;
            }
        }
        Ok(())
    }
}

fn check_keys(jwks: &mut Option<serde_json::Value>) -> Result<()> {
    *jwks = jwks.take().map(KeySet::check_written).transpose().map_err(|why| Error::invalid("jwks", why))?;
    Ok(())
}

fn check_certificate(certificate: &mut Certificate, key: Option<&[u8]>) -> Result<()> {
    certificate.certificate = certificate.certificate.trim().replace("\r\n", "\n");
    let pem = certificate.certificate.as_bytes();
    let facts = CertificateFacts::read(pem).map_err(|bad| Error::invalid("certificate", bad.to_string()))?;
    key.map(|key| certified_key(pem, key)).transpose().map_err(|bad| Error::invalid("key", bad.to_string()))?;
    if certificate.serve && (key.is_none() || facts.names.is_empty()) {
        return Err(Error::invalid(
            "serve",
            "the gateway can present only a certificate that has a `key` and DNS names",
        ));
    }
    Ok(())
}

impl Prepared {
    pub(crate) fn new(mut manifest: Manifest) -> Result<Self> {
        let (mut definition, mut notes, mut derived) = (None, Vec::new(), false);
        let mut keeps_definition = false;
        if let Manifest::Api(api) = &mut manifest {
            keeps_definition = api.openapi.take_if(|openapi| *openapi == true).is_some();
            if keeps_definition && api.operations.is_none() {
                return Err(Error::invalid("operations", "with `openapi: true` they must be listed"));
            }
            if let Some(url) = api.logo.as_mut().filter(|url| !url.is_empty()) {
                *url = Logo::from_url(url).map_err(|why| Error::invalid("logo", why))?.to_url();
            }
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
        check_limits(&mut manifest)?;
        match &manifest {
            Manifest::Api(api) => drawgate_mediation::check_api_groups(api)?,
            Manifest::Sequence(sequence) => drawgate_mediation::check_groups(&sequence.policies, "policies")?,
            _ => {}
        }
        Ok(Self {
            manifest,
            definition,
            keeps_definition,
            hidden: None,
            master_key: None,
            notes,
            max_applications: None,
        })
    }
}

/// Their conditions and keys.
fn check_limits(manifest: &mut Manifest) -> Result<()> {
    let check = |limits: &[Limit], field: &str| {
        Rules::compile(limits, Level::Api, "").map(drop).map_err(|fault| fault.under(field))
    };
    match manifest {
        Manifest::Plan(plan) => check(&plan.limits, "limits")?,
        Manifest::Application(application) => check(&application.limits, "limits")?,
        Manifest::Api(api) => {
            check(&api.limits, "limits").and(check(&api.anonymous_limits, "anonymous_limits"))?;
            for (index, operation) in api.operations().iter().enumerate().filter(|(_, it)| !it.limits.is_empty()) {
                check(&operation.limits, &format!("operations[{index}].limits"))?;
            }
            api.backends_mut()
                .into_iter()
                .try_for_each(|(field, backend)| check(&backend.limits, &format!("{field}.limits")))?;
        }
        _ => {}
    }
    Ok(())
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
