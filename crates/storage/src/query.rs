//! Statements whose conditions depend on the request. The SQL is always this crate's own; values are arguments.

use crate::column::{Argument, FromRow};
use crate::{Page, Result, Tx};

/// More words than this narrow a search no further.
const MOST_WORDS: usize = 8;

pub(crate) struct Query {
    sql: String,
    arguments: Vec<Box<dyn Argument + Send + Sync>>,
}

impl Query {
    pub(crate) fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), arguments: Vec::new() }
    }

    pub(crate) fn sql(mut self, sql: &str) -> Self {
        self.sql.push(' ');
        self.sql.push_str(sql);
        self
    }

    /// `sql` has one `?`.
    pub(crate) fn with(mut self, sql: &str, argument: impl Argument + Send + Sync + 'static) -> Self {
        self.arguments.push(Box::new(argument));
        self.sql(sql)
    }

    pub(crate) fn with_any(self, sql: &str, argument: Option<impl Argument + Send + Sync + 'static>) -> Self {
        argument.into_iter().fold(self, |query, argument| query.with(sql, argument))
    }

    /// `sql`, then `IN (...)`.
    pub(crate) fn among<T>(self, sql: &str, values: impl IntoIterator<Item = T>) -> Self
    where
        T: Argument + Send + Sync + 'static,
    {
        values.into_iter().fold(self.sql(sql).sql("IN (NULL"), |query, value| query.with(", ?", value)).sql(")")
    }

    /// `column`, which is in lower case, must hold each word of `search`.
    pub(crate) fn containing(self, column: &str, search: &str) -> Self {
        search.to_lowercase().split_whitespace().take(MOST_WORDS).fold(self, |query, word| {
            let word: String = word.chars().take(300).collect();
            let pattern = format!("%{}%", word.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
            query.with(&format!("AND {column} LIKE ? ESCAPE '!'"), pattern)
        })
    }

    /// Ends a statement that has a `WHERE`.
    pub(crate) fn page(self, id_column: &str, page: Page) -> Self {
        self.with(&format!("AND {id_column} > ? ORDER BY {id_column}"), page.after).with("LIMIT ?", page.limit)
    }

    pub(crate) async fn all<T: FromRow>(self, tx: &mut Tx) -> Result<Vec<T>> {
        let arguments: Vec<_> = self.arguments.iter().map(|argument| &**argument as &(dyn Argument + Sync)).collect();
        tx.all(&self.sql, &arguments).await
    }
}
