//! Finds everything that is stored under the master key. A new sealed column must be added here.

use drawgate_model::manifest::Kind;
use drawgate_model::snapshot::{IssuerEntry, IssuerSecrets, VaultEntry};
use serde_json::Value;

use crate::column::Json;
use crate::{Result, Tx, issuers, log, signing_keys, vault};

#[derive(PartialEq)]
pub enum Holder {
    KeyCheck,
    Envelopes,
    /// With what it is sealed for.
    SigningKey(String),
    Vault(Kind, String),
    /// An issuer's name, and which of its secrets.
    Issuer(String, &'static str),
    /// With its issuer's name.
    ExternalClient(String),
    Webhook,
    Letter,
}

pub struct Sealed {
    pub holder: Holder,
    id: String,
    pub text: String,
}

pub async fn all(tx: &mut Tx) -> Result<Vec<Sealed>> {
    let mut all = Vec::new();
    let mut add = |holder, id: &dyn ToString, text: Option<String>| {
        all.extend(text.map(|text| Sealed { holder, id: id.to_string(), text }));
    };
    let head = log::head(tx).await?;
    add(Holder::KeyCheck, &head.epoch, Some(head.key_check));
    let envelopes = tx.first("SELECT sealed FROM service_keys WHERE name = 'envelopes'", &[]).await?;
    add(Holder::Envelopes, &"envelopes", envelopes);
    for signing_keys::Stored { key, .. } in signing_keys::all(tx).await? {
        add(Holder::SigningKey(key.place()), &key.id, key.private);
    }
    for VaultEntry { id, kind, name, sealed, .. } in tx.all(vault::SELECT, &[]).await? {
        add(Holder::Vault(kind, name.to_string()), &id, sealed);
    }
    for IssuerEntry { id, manifest, sealed } in tx.all(issuers::SELECT, &[]).await? {
        let IssuerSecrets { introspection, registration, sign_in } = sealed;
        for (field, text) in [("introspection", introspection), ("registration", registration), ("sign_in", sign_in)] {
            add(Holder::Issuer(manifest.name.to_string(), field), &id, text);
        }
    }
    let clients =
        "SELECT c.id, i.name_key, c.sealed_management FROM external_clients c JOIN issuers i ON i.id = c.issuer_id";
    for (id, issuer, text) in tx.all::<(String, String, Option<String>)>(clients, &[]).await? {
        add(Holder::ExternalClient(issuer), &id, text);
    }
    for (id, text) in tx.all::<(String, Option<String>)>("SELECT id, sealed_secret FROM webhooks", &[]).await? {
        add(Holder::Webhook, &id, text);
    }
    let letters = "SELECT id, payload FROM outbox WHERE webhook_id IS NULL AND due_at IS NOT NULL";
    for (id, Json(letter)) in tx.all::<(String, Json<Value>)>(letters, &[]).await? {
        add(Holder::Letter, &id, letter["text"].as_str().filter(|_| letter["is_sealed"] == true).map(Into::into));
    }
    Ok(all)
}

/// `fingerprints` are those of the old text and the new, which `apply` may have noted.
pub async fn replace(tx: &mut Tx, old: &Sealed, new: &str, fingerprints: [String; 2]) -> Result<()> {
    let (table, key, column) = match old.holder {
        Holder::KeyCheck => ("log_head", "epoch", "key_check"),
        Holder::Envelopes => ("service_keys", "name", "sealed"),
        Holder::SigningKey(_) => ("signing_keys", "id", "sealed_private_key"),
        Holder::Vault(..) => ("vault", "id", "sealed"),
        Holder::Issuer(..) => ("issuers", "id", "sealed"),
        Holder::ExternalClient(_) => ("external_clients", "id", "sealed_management"),
        Holder::Webhook => ("webhooks", "id", "sealed_secret"),
        Holder::Letter => ("outbox", "id", "payload"),
    };
    let sql = format!("UPDATE {table} SET {column} = REPLACE({column}, ?, ?) WHERE {key} = ?");
    tx.execute(&sql, &[&old.text, &new, &old.id]).await?;
    let sql = "UPDATE resources SET last_applied = REPLACE(last_applied, ?, ?) WHERE id = ?";
    tx.execute(sql, &[&fingerprints[0], &fingerprints[1], &old.id]).await.map(drop)
}
