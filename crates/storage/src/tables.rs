//! The tables of a schema version, read from the migrations themselves so that a backup can miss none.

use crate::migrate::MIGRATIONS;

pub(crate) struct Table {
    pub name: String,
    /// Each with whether it holds integers.
    pub columns: Vec<(String, bool)>,
}

impl Table {
    pub(crate) fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }
}

fn column(definition: &str) -> Option<(String, bool)> {
    let mut words = definition.split_whitespace().map(|word| word.trim_end_matches(','));
    let (name, of_type) = (words.next()?, words.next()?);
    matches!(of_type, "BIGINT" | "{id}" | "{key}" | "{text}").then(|| (name.into(), of_type == "BIGINT"))
}

/// In the order of their making, so each comes after those that it refers to.
pub(crate) fn tables(version: i64) -> Vec<Table> {
    let mut all: Vec<Table> = Vec::new();
    for statement in MIGRATIONS.iter().filter(|it| it.version <= version).flat_map(|it| it.statements()) {
        if let Some((name, body)) =
            statement.strip_prefix("CREATE TABLE IF NOT EXISTS ").and_then(|it| it.split_once(" ("))
        {
            all.push(Table { name: name.into(), columns: body.lines().filter_map(column).collect() });
        } else if let Some((name, added)) =
            statement.strip_prefix("ALTER TABLE ").and_then(|it| it.split_once(" ADD COLUMN "))
        {
            all.iter_mut().filter(|table| table.name == name).for_each(|table| table.columns.extend(column(added)));
        }
    }
    all
}
