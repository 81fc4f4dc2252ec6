//! What a command prints, and the status it ends with.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::{Value, json};

use crate::failure::{Failure, Result};

const FAILED: u8 = 1;
const DIFFERS: u8 = 3;
const UNCONFIRMED: u8 = 4;

#[derive(Default)]
pub struct Output {
    /// For `--json`.
    pub json: Value,
    pub text: String,
    /// For standard error.
    pub notes: Vec<String>,
    /// `--check` found a difference.
    pub differs: bool,
    /// Some of the work was done, and this part was not.
    pub failure: Option<String>,
    /// The nodes that have not confirmed a saved change.
    pub unconfirmed: Option<String>,
}

impl Output {
    pub fn new(json: Value, text: impl Into<String>) -> Self {
        Self { json, text: text.into(), ..Self::default() }
    }

    /// A JSON array as a table. Each column is a heading and a JSON pointer.
    pub fn table(rows: Vec<Value>, columns: &[(&str, &str)]) -> Self {
        let mut lines = vec![columns.iter().map(|(heading, _)| heading.to_string()).collect::<Vec<_>>()];
        lines.extend(rows.iter().map(|row| {
            columns.iter().map(|(_, pointer)| plain(row.pointer(pointer).unwrap_or(&Value::Null))).collect()
        }));
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..columns.len()).map(width).collect();
        let join = |line: &Vec<String>| {
            line.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
        };
        let text = lines.iter().map(|line| join(line).trim_end().to_owned()).collect::<Vec<_>>().join("\n");
        Self::new(rows.into(), text)
    }
}

/// A value on one line, for people.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => printable(text).replace('\n', " "),
        Value::Array(items) if items.is_empty() => "-".into(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Other people's text must not be able to command the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}

/// A reader that has stopped reading, such as `head`, is no failure.
pub fn print(text: &str) -> io::Result<()> {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let mut out = io::stdout().lock();
    match write!(out, "{text}{end}").and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

fn complain(label: &str, message: &str) {
    writeln!(io::stderr(), "{label}: {}", printable(message)).ok();
}

fn print_failure(Failure { message, problem }: &Failure) {
    print(&format!("{:#}", json!({"error": message, "problem": problem}))).ok();
}

/// Ends the process for wrong usage, `--help` or `--version`.
pub fn finish_unparsed(error: &clap::Error, as_json: bool) -> ! {
    if as_json && error.use_stderr() {
        // The paragraphs after the first are advice for people.
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        print_failure(&Failure::new(cause.split_whitespace().collect::<Vec<_>>().join(" ")));
    }
    error.exit()
}

pub fn finish(outcome: Result<Output>, as_json: bool) -> ExitCode {
    let output = match outcome {
        Ok(output) => output,
        Err(failure) => {
            complain("error", &failure.message);
            if as_json {
                print_failure(&failure);
            }
            return FAILED.into();
        }
    };
    if let Err(error) = print(&if as_json { format!("{:#}", output.json) } else { output.text }) {
        complain("error", &format!("cannot write the output: {error}"));
        return FAILED.into();
    }
    output.notes.iter().for_each(|note| complain("note", note));
    if let Some(failure) = output.failure {
        complain("error", &failure);
        return FAILED.into();
    }
    if let Some(nodes) = output.unconfirmed {
        complain("warning", &format!("the change is saved, but these nodes have not confirmed it: {nodes}"));
        return UNCONFIRMED.into();
    }
    if output.differs { DIFFERS.into() } else { ExitCode::SUCCESS }
}
