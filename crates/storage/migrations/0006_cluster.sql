-- How the processes that share a database know of each other. Times are by the database's clock.

CREATE TABLE IF NOT EXISTS cluster_processes (
    id {id} NOT NULL PRIMARY KEY,
    heard_at BIGINT NOT NULL,
    least_confirmed BIGINT NOT NULL,
    nodes {text} NOT NULL
){options};

-- What one process asks of another's node, and the answer. Both are sealed under the master key.
CREATE TABLE IF NOT EXISTS cluster_errands (
    id {id} NOT NULL PRIMARY KEY,
    process_id {id} NOT NULL,
    made_at BIGINT NOT NULL,
    errand {text},
    finding {text}
){options};
