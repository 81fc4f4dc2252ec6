-- Types in braces are spelt out for each database by src/migrate.rs. Times are milliseconds since 1970.

-- One row. Every writer locks it first, which gives changes and audit entries the order of their commits.
CREATE TABLE IF NOT EXISTS log_head (
    id BIGINT NOT NULL PRIMARY KEY,
    epoch {id} NOT NULL,
    last_change BIGINT NOT NULL,
    compacted_through BIGINT NOT NULL,
    last_audit BIGINT NOT NULL,
    key_check {text} NOT NULL
){options};

-- A change names the snapshot entries it touched. Their contents are read from the tables.
CREATE TABLE IF NOT EXISTS change_log (
    change_number BIGINT NOT NULL PRIMARY KEY,
    touched {text} NOT NULL
){options};

CREATE TABLE IF NOT EXISTS audit_trail (
    entry_number BIGINT NOT NULL PRIMARY KEY,
    happened_at BIGINT NOT NULL,
    actor_id {id},
    actor_name {key} NOT NULL,
    action_name {key} NOT NULL,
    resource_kind {key} NOT NULL,
    resource_id {id} NOT NULL,
    resource_name {key} NOT NULL,
    changes {text} NOT NULL
){options};
CREATE INDEX IF NOT EXISTS audit_trail_by_resource ON audit_trail (resource_id, entry_number);

-- What every resource with a manifest has, whatever its kind.
CREATE TABLE IF NOT EXISTS resources (
    id {id} NOT NULL PRIMARY KEY,
    kind {key} NOT NULL,
    edit_count BIGINT NOT NULL,
    source_name {key},
    created_by_source BIGINT NOT NULL,
    last_applied {text},
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
){options};
CREATE INDEX IF NOT EXISTS resources_by_kind ON resources (kind, id);
CREATE INDEX IF NOT EXISTS resources_by_source ON resources (source_name);

CREATE TABLE IF NOT EXISTS environments (
    id {id} NOT NULL PRIMARY KEY,
    name_key {key} NOT NULL UNIQUE,
    manifest {text} NOT NULL,
    FOREIGN KEY (id) REFERENCES resources (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS plans (
    id {id} NOT NULL PRIMARY KEY,
    name_key {key} NOT NULL UNIQUE,
    manifest {text} NOT NULL,
    FOREIGN KEY (id) REFERENCES resources (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS scopes (
    id {id} NOT NULL PRIMARY KEY,
    name_key {key} NOT NULL UNIQUE,
    manifest {text} NOT NULL,
    FOREIGN KEY (id) REFERENCES resources (id) ON DELETE CASCADE
){options};

-- Users, service accounts and teams.
CREATE TABLE IF NOT EXISTS owners (
    id {id} NOT NULL PRIMARY KEY,
    kind {key} NOT NULL,
    name {key} NOT NULL,
    name_key {key} NOT NULL UNIQUE,
    details {text} NOT NULL,
    password_hash {key},
    FOREIGN KEY (id) REFERENCES resources (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS owner_roles (
    owner_id {id} NOT NULL,
    role_name {key} NOT NULL,
    PRIMARY KEY (owner_id, role_name),
    FOREIGN KEY (owner_id) REFERENCES owners (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS team_members (
    team_id {id} NOT NULL,
    member_id {id} NOT NULL,
    PRIMARY KEY (team_id, member_id),
    FOREIGN KEY (team_id) REFERENCES owners (id) ON DELETE CASCADE,
    FOREIGN KEY (member_id) REFERENCES owners (id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS team_members_by_member ON team_members (member_id);

CREATE TABLE IF NOT EXISTS management_tokens (
    id {id} NOT NULL PRIMARY KEY,
    account_id {id} NOT NULL,
    digest {key} NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    FOREIGN KEY (account_id) REFERENCES owners (id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS management_tokens_by_account ON management_tokens (account_id);

-- OpenAPI descriptions, shared by the drafts and revisions that have the same one.
CREATE TABLE IF NOT EXISTS definitions (
    digest {key} NOT NULL PRIMARY KEY,
    content {text} NOT NULL
){options};

CREATE TABLE IF NOT EXISTS apis (
    id {id} NOT NULL PRIMARY KEY,
    name_key {key} NOT NULL,
    version_key {key} NOT NULL,
    team_id {id} NOT NULL,
    lifecycle_state {key} NOT NULL,
    state_since BIGINT NOT NULL,
    design {text} NOT NULL,
    definition_digest {key},
    held_back {text} NOT NULL,
    UNIQUE (name_key, version_key),
    FOREIGN KEY (id) REFERENCES resources (id) ON DELETE CASCADE,
    FOREIGN KEY (team_id) REFERENCES owners (id),
    FOREIGN KEY (definition_digest) REFERENCES definitions (digest)
){options};
CREATE INDEX IF NOT EXISTS apis_by_team ON apis (team_id, id);
CREATE INDEX IF NOT EXISTS apis_by_definition ON apis (definition_digest);

CREATE TABLE IF NOT EXISTS api_plans (
    api_id {id} NOT NULL,
    plan_id {id} NOT NULL,
    list_order BIGINT NOT NULL,
    PRIMARY KEY (api_id, plan_id),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE,
    FOREIGN KEY (plan_id) REFERENCES plans (id)
){options};

CREATE TABLE IF NOT EXISTS revisions (
    id {id} NOT NULL PRIMARY KEY,
    api_id {id} NOT NULL,
    revision_number BIGINT NOT NULL,
    design {text} NOT NULL,
    definition_digest {key},
    created_at BIGINT NOT NULL,
    created_by {key} NOT NULL,
    UNIQUE (api_id, revision_number),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE,
    FOREIGN KEY (definition_digest) REFERENCES definitions (digest)
){options};
CREATE INDEX IF NOT EXISTS revisions_by_definition ON revisions (definition_digest);

CREATE TABLE IF NOT EXISTS deployments (
    api_id {id} NOT NULL,
    environment_id {id} NOT NULL,
    revision_id {id} NOT NULL,
    deployed_at BIGINT NOT NULL,
    PRIMARY KEY (api_id, environment_id),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE,
    FOREIGN KEY (environment_id) REFERENCES environments (id),
    FOREIGN KEY (revision_id) REFERENCES revisions (id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS deployments_by_revision ON deployments (revision_id);

-- The base paths that deployments claim. Not unique, because one transaction may pass a path from API to API.
CREATE TABLE IF NOT EXISTS mounts (
    api_id {id} NOT NULL,
    environment_id {id} NOT NULL,
    host_key {key} NOT NULL,
    base_key {key} NOT NULL,
    FOREIGN KEY (api_id, environment_id) REFERENCES deployments (api_id, environment_id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS mounts_by_base ON mounts (environment_id, base_key);
CREATE INDEX IF NOT EXISTS mounts_by_api ON mounts (api_id, environment_id);

CREATE TABLE IF NOT EXISTS applications (
    id {id} NOT NULL PRIMARY KEY,
    owner_id {id} NOT NULL,
    name_key {key} NOT NULL,
    manifest {text} NOT NULL,
    generation BIGINT NOT NULL,
    UNIQUE (owner_id, name_key),
    FOREIGN KEY (id) REFERENCES resources (id) ON DELETE CASCADE,
    FOREIGN KEY (owner_id) REFERENCES owners (id)
){options};

CREATE TABLE IF NOT EXISTS clients (
    client_id {key} NOT NULL PRIMARY KEY,
    application_id {id} NOT NULL,
    key_kind {key} NOT NULL,
    FOREIGN KEY (application_id) REFERENCES applications (id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS clients_by_application ON clients (application_id);

CREATE TABLE IF NOT EXISTS subscriptions (
    id {id} NOT NULL PRIMARY KEY,
    application_id {id} NOT NULL,
    api_id {id} NOT NULL,
    plan_id {id} NOT NULL,
    made_by_apply BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (application_id, api_id),
    FOREIGN KEY (application_id) REFERENCES applications (id) ON DELETE CASCADE,
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE,
    FOREIGN KEY (plan_id) REFERENCES plans (id)
){options};
CREATE INDEX IF NOT EXISTS subscriptions_by_api ON subscriptions (api_id);

-- Client secrets, API keys and client certificates.
CREATE TABLE IF NOT EXISTS credentials (
    id {id} NOT NULL PRIMARY KEY,
    application_id {id} NOT NULL,
    credential_type {key} NOT NULL,
    digest {key} NOT NULL,
    hint {key} NOT NULL,
    reach {text} NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    last_used_at BIGINT,
    FOREIGN KEY (application_id) REFERENCES applications (id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS credentials_by_application ON credentials (application_id);
CREATE INDEX IF NOT EXISTS credentials_by_digest ON credentials (digest);

CREATE TABLE IF NOT EXISTS signing_keys (
    id {id} NOT NULL PRIMARY KEY,
    algorithm_name {key} NOT NULL,
    public_key {text} NOT NULL,
    sealed_private_key {text} NOT NULL,
    created_at BIGINT NOT NULL
){options};

CREATE TABLE IF NOT EXISTS revocations (
    id {id} NOT NULL PRIMARY KEY,
    issuer {key} NOT NULL,
    token_id {key} NOT NULL,
    application_id {id},
    expires_at BIGINT NOT NULL,
    UNIQUE (issuer, token_id)
){options};
CREATE INDEX IF NOT EXISTS revocations_by_application ON revocations (application_id);
CREATE INDEX IF NOT EXISTS revocations_by_expiry ON revocations (expires_at);

CREATE TABLE IF NOT EXISTS quota_ledgers (
    counter_key {key} NOT NULL PRIMARY KEY,
    ledger {text} NOT NULL,
    ends_at BIGINT NOT NULL
){options};
CREATE INDEX IF NOT EXISTS quota_ledgers_by_end ON quota_ledgers (ends_at);

-- Secrets and certificates.
CREATE TABLE IF NOT EXISTS vault (
    id {id} NOT NULL PRIMARY KEY,
    kind {key} NOT NULL,
    name {key} NOT NULL,
    name_key {key} NOT NULL,
    team_id {id} NOT NULL,
    details {text} NOT NULL,
    sealed {text},
    UNIQUE (kind, name_key),
    FOREIGN KEY (id) REFERENCES resources (id) ON DELETE CASCADE,
    FOREIGN KEY (team_id) REFERENCES owners (id)
){options};

CREATE TABLE IF NOT EXISTS vault_uses (
    entry_id {id} NOT NULL,
    api_id {id} NOT NULL,
    PRIMARY KEY (entry_id, api_id),
    FOREIGN KEY (entry_id) REFERENCES vault (id),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS vault_uses_by_api ON vault_uses (api_id);
