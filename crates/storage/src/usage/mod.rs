//! Usage, kept twice: by API for those who offer it, and by application for those who use it. A row holds all of one
//! step of time, so a report writes few rows and a query reads few.

mod store;

use drawgate_model::{Id, Timestamp};
use drawgate_stats::Step;

pub use store::store;

use crate::column::{FromRow, Row, from_row};
use crate::query::Query;
use crate::{Database, Result, Tx, departed, expiry};

const ROWS_AT_ONCE: i64 = 500;

#[derive(Clone, Copy)]
pub struct Selection {
    pub step: Step,
    pub since: Timestamp,
    pub until: Timestamp,
    pub environment: Option<Id>,
}

#[derive(Clone, Copy)]
pub struct Place {
    /// An API or an application.
    pub subject: Id,
    pub start: Timestamp,
    pub environment: Id,
}

/// The parts of an `ApiUsage`, packed.
pub struct ApiRow {
    pub place: Place,
    pub totals: String,
    pub applications: String,
    /// Empty unless one API was asked for.
    pub operations: String,
}

pub struct ApplicationRow {
    pub place: Place,
    /// An `ApplicationUsage`, packed.
    pub counts: String,
}

from_row!(Place { subject, start, environment });

impl FromRow for ApiRow {
    fn from_row(row: &Row) -> Result<Self> {
        let place = Place::from_row(row)?;
        Ok(Self { place, totals: row.get(3)?, applications: row.get(4)?, operations: row.get(5)? })
    }
}

impl FromRow for ApplicationRow {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { place: Place::from_row(row)?, counts: row.get(3)? })
    }
}

fn select(columns_and_table: &str, selection: Selection, only: Option<Id>) -> Query {
    Query::new(format!("SELECT subject_id, step_start, environment_id, {columns_and_table}"))
        .with("WHERE step_seconds = ?", i64::from(selection.step.seconds()))
        .with("AND step_start >= ?", selection.since)
        .with("AND step_start < ?", selection.until)
        .with_any("AND environment_id = ?", selection.environment)
        .with_any("AND subject_id = ?", only)
}

/// The next few rows, in the order of time. With no `teams`, of all APIs and of none.
pub async fn of_apis(
    tx: &mut Tx,
    mut selection: Selection,
    teams: Option<Vec<Id>>,
    only: Option<Id>,
    after: Option<Place>,
) -> Result<Vec<ApiRow>> {
    selection.since = after.map_or(selection.since, |after| after.start);
    let operations = if only.is_some() { "operations" } else { "''" };
    let mut query = select(&format!("totals, applications, {operations} FROM api_usage"), selection, only);
    if let Some(teams) = teams.filter(|_| only.is_none()) {
        // Wrapped, so that no planner goes by API and then has to sort every page's remainder.
        query = departed::select_apis(query.sql("AND LOWER(subject_id) IN ("), teams).sql(")");
    }
    if let Some(Place { subject, start, environment }) = after {
        let query_start = query.with("AND (step_start, subject_id, environment_id) > (?", start);
        query = query_start.with(", ?", subject).with(", ?)", environment);
    }
    query.with("ORDER BY step_start, subject_id, environment_id LIMIT ?", ROWS_AT_ONCE).all(tx).await
}

/// The next few rows, in the order of applications.
pub async fn of_applications(
    tx: &mut Tx,
    selection: Selection,
    only: Option<Id>,
    after: Option<Place>,
) -> Result<Vec<ApplicationRow>> {
    let mut query = select("counts FROM application_usage", selection, only);
    if let Some(Place { subject, start, environment }) = after {
        query = query
            .with("AND subject_id >= ?", subject)
            .with("AND (subject_id, step_start, environment_id) > (?", subject);
        query = query.with(", ?", start).with(", ?)", environment);
    }
    query.with("ORDER BY subject_id, step_start, environment_id LIMIT ?", ROWS_AT_ONCE).all(tx).await
}

pub async fn lost(tx: &mut Tx, since: Timestamp, until: Timestamp) -> Result<u64> {
    let sql = "SELECT calls FROM usage_losses WHERE minute_start >= ? AND minute_start < ?";
    Ok(tx.all::<i64>(sql, &[&since, &until]).await?.into_iter().sum::<i64>() as u64)
}

/// Drops the steps that ended before `oldest` says, each in a transaction of its own.
pub async fn purge(database: &Database, oldest: impl Fn(Step) -> Timestamp) -> Result<()> {
    for (table, step) in Step::ALL.into_iter().flat_map(|step| [("api_usage", step), ("application_usage", step)]) {
        let (seconds, before) = (i64::from(step.seconds()), step.start(oldest(step)));
        let first =
            format!("SELECT step_start FROM {table} WHERE step_seconds = ? AND step_start < ? ORDER BY 1 LIMIT 1");
        loop {
            let mut tx = database.write().await?;
            let Some(start) = tx.first::<Timestamp>(&first, &[&seconds, &before]).await? else { break };
            let delete = format!("DELETE FROM {table} WHERE step_seconds = ? AND step_start = ?");
            tx.execute(&delete, &[&seconds, &start]).await?;
            tx.commit().await?;
        }
    }
    let before = Step::Day.start(oldest(Step::Day));
    for table in [
        ["departed", "id", "deleted_at"],
        ["usage_reporters", "id", "heard_at"],
        ["usage_losses", "minute_start", "minute_start"],
    ] {
        expiry::delete_before(database, table, before).await?;
    }
    Ok(())
}
