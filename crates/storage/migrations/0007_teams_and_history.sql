-- What keeps teams and environments apart, what each environment has served, and what must stay revoked.

-- The schema version whose rules the rows follow. Control brings older rows up to date, also those of a backup.
ALTER TABLE log_head ADD COLUMN data_version BIGINT NOT NULL DEFAULT 6;

-- The other teams that may use a secret, a certificate or a sequence. The nil id stands for every team.
CREATE TABLE IF NOT EXISTS shares (
    resource_id {id} NOT NULL,
    team_id {id} NOT NULL,
    PRIMARY KEY (resource_id, team_id),
    FOREIGN KEY (resource_id) REFERENCES resources (id) ON DELETE CASCADE
){options};

-- The API or the sequence into which a secret's value was typed.
ALTER TABLE vault ADD COLUMN holder_id {id};
CREATE INDEX IF NOT EXISTS vault_by_holder ON vault (holder_id);

-- The secrets, certificates and issuers that each deployment needs. A gateway is sent no other secrets.
CREATE TABLE IF NOT EXISTS environment_uses (
    environment_id {id} NOT NULL,
    used_id {id} NOT NULL,
    api_id {id} NOT NULL,
    PRIMARY KEY (environment_id, used_id, api_id),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS environment_uses_by_api ON environment_uses (api_id);

-- Each environment has its own keys for what its gateways tell backends.
ALTER TABLE signing_keys ADD COLUMN environment_id {id};

-- Whether the deployment also has the path without a version.
ALTER TABLE deployments ADD COLUMN is_default BIGINT NOT NULL DEFAULT 0;
-- The name and the version in the deployed revision. Consumers know the API by these, whatever its draft says.
ALTER TABLE deployments ADD COLUMN name_key {key} NOT NULL DEFAULT '';
ALTER TABLE deployments ADD COLUMN version_name {key} NOT NULL DEFAULT '';
CREATE INDEX IF NOT EXISTS deployments_by_name ON deployments (name_key, environment_id);

-- An entry with no revision is an undeployment.
CREATE TABLE IF NOT EXISTS deployment_history (
    api_id {id} NOT NULL,
    environment_id {id} NOT NULL,
    entry_number BIGINT NOT NULL,
    revision_number BIGINT,
    action_name {key} NOT NULL,
    actor_name {key} NOT NULL,
    happened_at BIGINT NOT NULL,
    PRIMARY KEY (api_id, environment_id, entry_number),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE,
    FOREIGN KEY (environment_id) REFERENCES environments (id) ON DELETE CASCADE
){options};

-- Whose application each block was on. A row outlives the application, so that deleting that lifts nothing.
CREATE TABLE IF NOT EXISTS blocked_owners (
    api_id {id} NOT NULL,
    owner_id {id} NOT NULL,
    application_id {id} NOT NULL,
    PRIMARY KEY (api_id, owner_id, application_id),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE,
    FOREIGN KEY (owner_id) REFERENCES owners (id) ON DELETE CASCADE
){options};

-- Credentials, external clients and signing keys that were revoked, so that no restore or manifest brings one back.
CREATE TABLE IF NOT EXISTS revoked_credentials (
    id {id} NOT NULL PRIMARY KEY,
    application_id {id},
    digest {key},
    ends_at BIGINT NOT NULL
){options};
CREATE INDEX IF NOT EXISTS revoked_credentials_by_digest ON revoked_credentials (digest);

-- Whether the rule is to be matched against each new name: it covers all versions, or what it names was deleted.
ALTER TABLE deny_rules ADD COLUMN awaits_names BIGINT NOT NULL DEFAULT 0;

-- The user's groups at the last sign-in, as far as the issuer's maps name them.
ALTER TABLE identities ADD COLUMN mapped_groups {text};
