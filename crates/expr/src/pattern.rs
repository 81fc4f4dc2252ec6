//! Regular expressions as CEL has them, in RE2's dialect.

use regex::{Regex, RegexBuilder};

/// Compiles a pattern. Matching takes time in proportion to the text, whatever the pattern is.
pub fn regex(pattern: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(&with_ascii_classes(pattern)).size_limit(1 << 20).dfa_size_limit(1 << 18).build();
    built.map_err(|error| format!("not a valid pattern: {}", error.to_string().lines().last().unwrap_or_default()))
}

/// In RE2, `\d`, `\w`, `\s` and `\b` know only ASCII. The regex crate would let `\d` pass an Arabic digit.
fn with_ascii_classes(pattern: &str) -> String {
    let mut rewritten = String::with_capacity(pattern.len());
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            rewritten.push(character);
            continue;
        }
        match characters.next() {
            Some('d') => rewritten.push_str("[0-9]"),
            Some('D') => rewritten.push_str("[^0-9]"),
            Some('w') => rewritten.push_str("[0-9A-Za-z_]"),
            Some('W') => rewritten.push_str("[^0-9A-Za-z_]"),
            Some('s') => rewritten.push_str(r"[\t\n\f\r\x20]"),
            Some('S') => rewritten.push_str(r"[^\t\n\f\r\x20]"),
            Some('b') if !characters.as_str().starts_with('{') => rewritten.push_str(r"(?-u:\b)"),
            Some('B') => rewritten.push_str(r"(?-u:\B)"),
            escaped => rewritten.extend(std::iter::once('\\').chain(escaped)),
        }
    }
    rewritten
}

#[cfg(test)]
mod tests {
    #[test]
    fn classes_know_only_ascii() {
        for (pattern, text, matches) in [
            (r"^\d+$", "0123456789", true),
            (r"^\d+$", "٤٢", false),
            (r"^[\d-]+$", "4-2", true),
            (r"^[^\d]+$", "٤٢", true),
            (r"^\D$", "٤", true),
            (r"^\w+$", "a_Z9", true),
            (r"^[\w.]+$", "é", false),
            (r"^\W$", "é", true),
            (r"^\s$", "\u{a0}", false),
            (r"^\s\S$", " \u{a0}", true),
            (r"\badmin\b", "éadminé", true),
            (r"a\Bb", "ab", true),
            (r"^\\d$", r"\d", true),
            (r"^\pL.$", "éé", true),
        ] {
            assert_eq!(super::regex(pattern).unwrap().is_match(text), matches, "{pattern} on {text}");
        }
    }
}
