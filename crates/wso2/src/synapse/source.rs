//! A sequence's XML, or a policy's template filled in, with the line that each part of it came from.

use drawgate_content::{Shape, Unreadable, xml};
use minijinja::{Environment, OutputSpanKind};
use roxmltree::{Document, Node};
use serde_json::{Map, Value};

use crate::finding::Place;
use crate::loose::Loose;

const LARGEST: usize = 1 << 20;
/// Templates leave out the root, and the prefixes that Synapse declares around them.
const OPENING: &str = "<sequence xmlns:soapenv=\"http://schemas.xmlsoap.org/soap/envelope/\">";

#[derive(Default)]
pub(crate) struct Source {
    file: String,
    xml: String,
    /// Where each stretch of the XML begins, its first line, and whether it has the file's own line ends.
    stretches: Vec<(usize, u32, bool)>,
    /// Why it could not be read.
    failure: Option<(Option<u32>, String)>,
    lines: Lines,
}

/// Where the lines of a text end.
#[derive(Default)]
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    fn number(&self, at: usize) -> u32 {
        1 + self.0.partition_point(|end| *end < at) as u32
    }
}

impl Source {
    pub(crate) fn failed(place: Place, why: String) -> Self {
        Self { file: place.file, failure: Some((place.line, why)), ..Self::default() }
    }

    pub(crate) fn plain(file: &str, text: &str) -> Self {
        Self::if_empty(file, text).unwrap_or_else(|| Self::new(file, text, vec![(0, 1, true)]))
    }

    /// Such a file was cut short, and what it did is unknown. Our own templates have no file.
    fn if_empty(file: &str, text: &str) -> Option<Self> {
        (!file.is_empty() && text.trim().is_empty())
            .then(|| Self::failed(Place::file(file), "the file is empty".into()))
    }

    pub(crate) fn len(&self) -> usize {
        self.xml.len()
    }

    fn new(file: &str, text: &str, stretches: Vec<(usize, u32, bool)>) -> Self {
        if text.len() > LARGEST {
            return Self::failed(Place::file(file), "larger than the limit of 1 MiB".into());
        }
        // The declaration cannot stand inside our root. Blanks in its place keep every position.
        let declared = text.find("?>").filter(|_| text.trim_start().starts_with("<?xml")).map_or(0, |end| end + 2);
        let blanks: String = text[..declared].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
        Self {
            file: file.into(),
            xml: format!("{OPENING}{blanks}{}</sequence>", &text[declared..]),
            stretches,
            failure: None,
            lines: Lines::of(text),
        }
    }

    pub(crate) fn filled(file: &str, template: &str, parameters: &Map<String, Value>) -> Self {
        let failed = |line, why| Self::failed(Place { file: file.into(), line }, why);
        if let Some(empty) = Self::if_empty(file, template) {
            return empty;
        }
        let lines = Lines::of(template);
        let longest = parameters.values().map(|value| value.to_string().len()).max().unwrap_or(0);
        if template.len() + template.matches("{{").count() * longest > LARGEST {
            return failed(None, "with its parameters it may be larger than the limit of 1 MiB".into());
        }
        if let Some(at) = first_computation(template) {
            return failed(Some(lines.number(at)), "a template may use only `{{name}}` and `{% if %}`".into());
        }
        let mut jinja = Environment::new();

        jinja.set_formatter(|out, _, value| match value.kind() {
            minijinja::value::ValueKind::Undefined => Err(minijinja::ErrorKind::UndefinedError.into()),
            minijinja::value::ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
            _ => Ok(out.write_str(&escaped(&value.to_string()))?),
        });
        let given = minijinja::Value::from_pairs(parameters.iter().filter_map(|(name, value)| {
            let value = match value.as_str().map(String::from).or(value.text())? {
                _ if let Some(number) = value.as_i64() => minijinja::Value::from(number),
                word if word == "true" || word == "false" => minijinja::Value::from(word == "true"),
                text => minijinja::Value::from(text),
            };
            Some((name.clone(), value))
        }));
        match jinja.template_from_str(template).and_then(|template| template.render_with_spans(given)) {
            Ok((text, spans)) => {
                let stretch = |it: &minijinja::OutputSpan| {
                    (
                        it.output_range().start,
                        lines.number(it.source_range().start),
                        it.kind() != OutputSpanKind::Expression,
                    )
                };
                Self::new(file, &text, spans.iter().map(stretch).collect())
            }
            Err(error) => {
                let part = error.range().and_then(|range| template.get(range)).unwrap_or_default();
                failed(
                    error.line().map(|line| line as u32),
                    format!("{}: `{}`", error.kind(), drawgate_document::excerpt(part)),
                )
            }
        }
    }

    /// For a stock template, whose own lines mean nothing to the user.
    pub(crate) fn standing_at(self, place: &Place) -> Self {
        let (stretches, failure) =
            (Vec::from_iter(place.line.map(|line| (0, line, false))), self.failure.map(|(_, why)| (place.line, why)));
        Self { file: place.file.clone(), stretches, failure, ..self }
    }

    pub(super) fn parse(&self) -> Result<Document<'_>, (Place, String)> {
        let here = |line| Place { file: self.file.clone(), line };
        if let Some((line, why)) = &self.failure {
            return Err((here(*line), why.clone()));
        }
        xml::parse(&self.xml, &Shape::ANY).map_err(|why: Unreadable| (here(None), why.to_string()))
    }

    /// The `name` of its root.
    pub(crate) fn name(&self) -> Option<String> {
        self.parse().ok()?.root_element().first_element_child()?.attribute("name").map(String::from)
    }

    pub(super) fn place_of(&self, node: Node<'_, '_>) -> Place {
        let at = node.range().start.saturating_sub(OPENING.len());
        let stretch = self.stretches[..self.stretches.partition_point(|(start, ..)| *start <= at)].last();
        let line = stretch.map(|(start, line, is_verbatim)| {
            line + if *is_verbatim { self.lines.number(at) - self.lines.number(*start) } else { 0 }
        });
        Place { file: self.file.clone(), line }
    }

    pub(super) fn text_of(&self, node: Node<'_, '_>) -> &str {
        &self.xml[node.range()]
    }
}

/// Where a template does more than name and test its parameters. Loops and arithmetic could fill the memory.
fn first_computation(template: &str) -> Option<usize> {
    let tags = template.match_indices('{').filter_map(|(at, _)| match template.as_bytes().get(at + 1) {
        Some(b'{') => Some((at, "}}")),
        Some(b'%') => Some((at, "%}")),
        _ => None,
    });
    let is_plain = |(at, end): &(usize, &str)| {
        let start = &template[at + 2..template.floor_char_boundary(at + 300)];
        let Some((inside, _)) = start.split_once(end) else { return false };
        let inside = inside.trim_matches('-').trim();
        let is_test = ["if", "elif", "else", "endif"].contains(&inside.split([' ', '(']).next().unwrap_or_default());
        match *end {
            "}}" => inside.chars().all(|it| it.is_alphanumeric() || it == '_'),
            // An odd quote means that the tag goes on past what looked like its end.
            _ => is_test && !inside.contains(['*', '+', '~', '|', '\\']) && ends_outside_quotes(inside),
        }
    };
    tags.into_iter().find(|tag| !is_plain(tag)).map(|(at, _)| at)
}

fn ends_outside_quotes(text: &str) -> bool {
    let step = |open: Option<char>, it: char| match open {
        Some(quote) => (quote != it).then_some(quote),
        None => ['\'', '"'].contains(&it).then_some(it),
    };
    text.chars().fold(None, step).is_none()
}

/// WSO2 pastes values as they are, so people write `&amp;` themselves. That stays; nothing else may become markup.
fn escaped(value: &str) -> String {
    let mut out = String::new();
    for (at, character) in value.char_indices() {
        let is_entity =
            || ["&amp;", "&lt;", "&gt;", "&quot;", "&apos;", "&#"].iter().any(|it| value[at..].starts_with(it));
        match character {
            '&' if !is_entity() => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            '\'' => out.push_str("&apos;"),
            other => out.push(other),
        }
    }
    out
}
