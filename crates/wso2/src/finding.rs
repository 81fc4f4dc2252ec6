//! What a translation has to tell: what differs, and what it could not do.

use std::fmt;

use serde::Serialize;

const MOST: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Place {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// It could not be translated. Otherwise it was, and behaves a little differently.
    pub blocks: bool,
    #[serde(flatten)]
    pub place: Place,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings(pub Vec<Finding>);

impl Place {
    pub(crate) fn file(file: impl Into<String>) -> Self {
        Self { file: file.into(), line: None }
    }
}

impl Findings {
    pub(crate) fn note(&mut self, place: &Place, text: impl Into<String>) {
        self.add(Finding { blocks: false, place: place.clone(), text: text.into() });
    }

    pub(crate) fn block(&mut self, place: &Place, text: impl Into<String>) {
        self.add(Finding { blocks: true, place: place.clone(), text: text.into() });
    }

    /// One policy may stand on hundreds of operations.
    pub(crate) fn add(&mut self, mut finding: Finding) {
        if self.0.len() >= MOST {
            (finding.place, finding.text) =
                (self.0[0].place.clone(), format!("only the first {MOST} findings are listed"));
        }
        if !self.0.contains(&finding) {
            self.0.push(finding);
        }
    }

    pub fn blockers(&self) -> impl Iterator<Item = &Finding> {
        self.0.iter().filter(|finding| finding.blocks)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file).and(self.line.map_or(Ok(()), |line| write!(f, ":{line}")))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.text)
    }
}
