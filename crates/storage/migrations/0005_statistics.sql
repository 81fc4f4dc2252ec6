-- Usage by minute, hour and day. The figures are packed; see the stats crate.

-- The nil id stands for the calls that matched no API.
CREATE TABLE IF NOT EXISTS api_usage (
    step_seconds BIGINT NOT NULL,
    step_start BIGINT NOT NULL,
    subject_id {id} NOT NULL,
    environment_id {id} NOT NULL,
    totals {text} NOT NULL,
    applications {text} NOT NULL,
    operations {text} NOT NULL,
    PRIMARY KEY (step_seconds, step_start, subject_id, environment_id)
){options};
CREATE INDEX IF NOT EXISTS api_usage_by_api ON api_usage (subject_id, step_seconds, step_start, environment_id);

CREATE TABLE IF NOT EXISTS application_usage (
    step_seconds BIGINT NOT NULL,
    step_start BIGINT NOT NULL,
    subject_id {id} NOT NULL,
    environment_id {id} NOT NULL,
    counts {text} NOT NULL,
    PRIMARY KEY (step_seconds, step_start, subject_id, environment_id)
){options};
CREATE INDEX IF NOT EXISTS application_usage_by_application ON application_usage (step_seconds, subject_id, step_start, environment_id);

-- The last report of each run of a gateway. The row with the nil id is the lock that all reports take.
CREATE TABLE IF NOT EXISTS usage_reporters (
    id {id} NOT NULL PRIMARY KEY,
    last_number BIGINT NOT NULL,
    heard_at BIGINT NOT NULL
){options};

CREATE TABLE IF NOT EXISTS usage_losses (
    minute_start BIGINT NOT NULL PRIMARY KEY,
    calls BIGINT NOT NULL
){options};

-- APIs and applications that have been deleted, for as long as their usage is kept.
CREATE TABLE IF NOT EXISTS departed (
    id {id} NOT NULL PRIMARY KEY,
    kind {key} NOT NULL,
    label {text} NOT NULL,
    holder_id {id} NOT NULL,
    deleted_at BIGINT NOT NULL
){options};
