-- What the Publisher, the Store and Admin keep.

-- Tags, visibility, approval and sunset. They stand outside revisions.
ALTER TABLE apis ADD COLUMN terms {text};
-- Of the draft, for searching. An API that has none is listed again at the next start.
ALTER TABLE apis ADD COLUMN search_words {text};

-- As it is written, so that the Store can list versions without reading their designs.
ALTER TABLE apis ADD COLUMN version_name {key};

-- An owner's name, full name and address, in lower case. One that has none gets them at the next start.
ALTER TABLE owners ADD COLUMN search_words {text};

CREATE TABLE IF NOT EXISTS api_documents (
    api_id {id} NOT NULL,
    list_order BIGINT NOT NULL,
    title {key} NOT NULL,
    digest {key} NOT NULL,
    content {text} NOT NULL,
    PRIMARY KEY (api_id, list_order),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS api_logos (
    api_id {id} NOT NULL PRIMARY KEY,
    digest {key} NOT NULL,
    data_url {text} NOT NULL,
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE
){options};

-- The Store's index. All of it can be made again from APIs and their deployments.
CREATE TABLE IF NOT EXISTS listings (
    environment_id {id} NOT NULL,
    sort_key {key} NOT NULL,
    api_id {id} NOT NULL,
    team_id {id} NOT NULL,
    is_restricted BIGINT NOT NULL,
    search_words {text} NOT NULL,
    card {text} NOT NULL,
    PRIMARY KEY (environment_id, sort_key),
    UNIQUE (api_id, environment_id),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS api_tags (
    api_id {id} NOT NULL,
    tag {key} NOT NULL,
    PRIMARY KEY (api_id, tag),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS api_audiences (
    api_id {id} NOT NULL,
    role_name {key} NOT NULL,
    PRIMARY KEY (api_id, role_name),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS ratings (
    api_id {id} NOT NULL,
    account_id {id} NOT NULL,
    stars BIGINT NOT NULL,
    PRIMARY KEY (api_id, account_id),
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE,
    FOREIGN KEY (account_id) REFERENCES owners (id) ON DELETE CASCADE
){options};

-- A comment that starts a thread has its own id as thread_id.
CREATE TABLE IF NOT EXISTS comments (
    id {id} NOT NULL PRIMARY KEY,
    api_id {id} NOT NULL,
    thread_id {id} NOT NULL,
    author_id {id},
    by_publisher BIGINT NOT NULL,
    content {text} NOT NULL,
    created_at BIGINT NOT NULL,
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE,
    FOREIGN KEY (author_id) REFERENCES owners (id) ON DELETE SET NULL
){options};
CREATE INDEX IF NOT EXISTS comments_by_thread ON comments (api_id, thread_id, id);

ALTER TABLE subscriptions ADD COLUMN standing {key} NOT NULL DEFAULT 'active';
-- The plan that awaits approval.
ALTER TABLE subscriptions ADD COLUMN wanted_plan_id {id};
ALTER TABLE subscriptions ADD COLUMN reason {text};
CREATE INDEX IF NOT EXISTS subscriptions_by_wanted_plan ON subscriptions (wanted_plan_id);

-- Apart from subscriptions, so that subscribing again does not lift a block.
CREATE TABLE IF NOT EXISTS subscription_blocks (
    application_id {id} NOT NULL,
    api_id {id} NOT NULL,
    reason {text} NOT NULL,
    PRIMARY KEY (application_id, api_id),
    FOREIGN KEY (application_id) REFERENCES applications (id) ON DELETE CASCADE,
    FOREIGN KEY (api_id) REFERENCES apis (id) ON DELETE CASCADE
){options};

-- People who have registered and are not users yet.
CREATE TABLE IF NOT EXISTS signups (
    id {id} NOT NULL PRIMARY KEY,
    name {key} NOT NULL,
    name_key {key} NOT NULL,
    email {key} NOT NULL,
    full_name {key},
    password_hash {key} NOT NULL,
    awaits_approval BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
){options};
CREATE INDEX IF NOT EXISTS signups_by_name ON signups (name_key);

-- Whom an outside issuer's subject signs in as.
CREATE TABLE IF NOT EXISTS identities (
    user_id {id} NOT NULL PRIMARY KEY,
    issuer_id {id} NOT NULL,
    subject_digest {key} NOT NULL,
    UNIQUE (issuer_id, subject_digest),
    FOREIGN KEY (user_id) REFERENCES owners (id) ON DELETE CASCADE,
    FOREIGN KEY (issuer_id) REFERENCES issuers (id) ON DELETE CASCADE
){options};

CREATE TABLE IF NOT EXISTS webhooks (
    id {id} NOT NULL PRIMARY KEY,
    name_key {key} NOT NULL UNIQUE,
    manifest {text} NOT NULL,
    sealed_secret {text},
    FOREIGN KEY (id) REFERENCES resources (id) ON DELETE CASCADE
){options};

-- Webhook calls and, with no webhook_id, email. Each is written with the change that causes it.
CREATE TABLE IF NOT EXISTS outbox (
    id {id} NOT NULL PRIMARY KEY,
    webhook_id {id},
    payload {text} NOT NULL,
    attempts BIGINT NOT NULL,
    due_at BIGINT,
    last_error {text},
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    FOREIGN KEY (webhook_id) REFERENCES webhooks (id) ON DELETE CASCADE
){options};
CREATE INDEX IF NOT EXISTS outbox_by_due ON outbox (due_at);
CREATE INDEX IF NOT EXISTS outbox_by_webhook ON outbox (webhook_id, id);

CREATE INDEX IF NOT EXISTS audit_trail_by_time ON audit_trail (happened_at);
