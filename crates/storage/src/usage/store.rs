//! Adds a gateway's report to the rows of its minute, its hour and its day.

use std::collections::BTreeMap;

use drawgate_model::protocol::UsageReport;
use drawgate_model::{Id, Timestamp};
use drawgate_stats::{ApiUsage, ApplicationUsage, Batch, Step, Sum};

use crate::column::Argument;
use crate::query::Query;
use crate::{Database, Result, Tx};

/// Few sizes of statement, since each is prepared and kept.
const GROUPS: [usize; 3] = [64, 8, 1];

trait Kept: Default {
    const TABLE: &str;
    const COLUMNS: &[&str];

    fn add_stored(&mut self, columns: &[String]) -> Result<()>;

    fn columns(&self) -> Vec<String>;
}

impl Kept for ApiUsage {
    const TABLE: &str = "api_usage";
    const COLUMNS: &[&str] = &["totals", "applications", "operations"];

    fn add_stored(&mut self, columns: &[String]) -> Result<()> {
        self.totals.add_packed(&columns[0])?;
        self.applications.add_packed(&columns[1])?;
        Ok(self.operations.add_packed(&columns[2])?)
    }

    fn columns(&self) -> Vec<String> {
        vec![self.totals.packed(), self.applications.packed(), self.operations.packed()]
    }
}

impl Kept for ApplicationUsage {
    const TABLE: &str = "application_usage";
    const COLUMNS: &[&str] = &["counts"];

    fn add_stored(&mut self, columns: &[String]) -> Result<()> {
        Ok(self.add_packed(&columns[0])?)
    }

    fn columns(&self) -> Vec<String> {
        vec![self.packed()]
    }
}

/// By the step's start, and then by subject.
type Rows<T> = BTreeMap<Timestamp, BTreeMap<Id, T>>;

/// A report that has been stored before changes nothing.
pub async fn store(database: &Database, report: &UsageReport) -> Result<()> {
    let (batch, now) = (Batch::unpacked(&report.batch)?, database.clock.now());
    let mut tx = database.write().await?;
    // One lock for all reporters: rows are read and then written, and may not exist yet.
    tx.upsert("usage_reporters", &["id"], &["last_number", "heard_at"], &[&Id::default(), &0_i64, &now]).await?;
    let number = report.number as i64;
    if tx.count("SELECT last_number FROM usage_reporters WHERE id = ?", &[&report.reporter]).await? >= number {
        return Ok(());
    }
    tx.upsert("usage_reporters", &["id"], &["last_number", "heard_at"], &[&report.reporter, &number, &now]).await?;
    for step in Step::ALL {
        let (mut apis, mut applications) = (Rows::<ApiUsage>::new(), Rows::<ApplicationUsage>::new());
        for ((minute, api, operation), series) in &batch {
            let start = step.start(*minute);
            apis.entry(start).or_default().entry(*api).or_default().add_series(operation, series);
            for ((application, is_sandbox), counts) in series.callers.iter().filter(|it| it.0.0 != Id::default()) {
                let own = applications.entry(start).or_default().entry(*application).or_default();
                own.entry((*api, operation.clone(), *is_sandbox)).or_default().add(counts);
            }
        }
        add(&mut tx, step, report.environment, apis).await?;
        add(&mut tx, step, report.environment, applications).await?;
    }
    for (minute, calls) in &report.lost {
        let before = tx.count("SELECT calls FROM usage_losses WHERE minute_start = ?", &[minute]).await?;
        tx.upsert("usage_losses", &["minute_start"], &["calls"], &[minute, &(before + *calls as i64)]).await?;
    }
    tx.commit().await
}

async fn add<T: Kept>(tx: &mut Tx, step: Step, environment: Id, rows: Rows<T>) -> Result<()> {
    let seconds = i64::from(step.seconds());
    let padded: Vec<_> = T::COLUMNS.iter().copied().chain(["''"; 2]).take(3).collect();
    for (start, mut rest) in rows {
        while let Some(size) = GROUPS.into_iter().find(|size| *size <= rest.len()) {
            let mut group: BTreeMap<_, _> = std::iter::from_fn(|| rest.pop_first()).take(size).collect();
            let query = Query::new(format!("SELECT subject_id, {} FROM {}", padded.join(", "), T::TABLE))
                .with("WHERE step_seconds = ?", seconds)
                .with("AND step_start = ?", start)
                .with("AND environment_id = ?", environment)
                .among("AND subject_id", group.keys().copied().collect::<Vec<_>>());
            for (subject, first, second, third) in query.all::<(Id, String, String, String)>(tx).await? {
                // Such a row is left as it is, and costs the others nothing.
                if let Err(error) = group.entry(subject).or_default().add_stored(&[first, second, third]) {
                    tracing::error!(table = T::TABLE, %subject, %start, seconds, %error, "a row misses the newest calls");
                    group.remove(&subject);
                }
            }
            if group.is_empty() {
                continue;
            }
            let packed: Vec<_> = group.iter().map(|(subject, it)| (*subject, it.columns())).collect();
            let mut arguments: Vec<&(dyn Argument + Sync)> = Vec::new();
            for (subject, columns) in &packed {
                arguments.extend::<[&(dyn Argument + Sync); 4]>([&seconds, &start, subject, &environment]);
                columns.iter().for_each(|column| arguments.push(column));
            }
            let key = ["step_seconds", "step_start", "subject_id", "environment_id"];
            tx.upsert(T::TABLE, &key, T::COLUMNS, &arguments).await?;
        }
    }
    Ok(())
}
