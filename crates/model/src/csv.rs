//! What every CSV export has in common.

/// Tells spreadsheets that the text is UTF-8.
pub const BOM: char = '\u{feff}';

/// A spreadsheet would run what starts like a formula, quoted or not. Where cells are parted by `;`, it would also cut
/// a cell there, and run what follows.
pub fn cell(text: &str) -> String {
    let guard = |part: &str| match part
        .trim_start_matches(|it: char| it.is_whitespace() || it == '"')
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    {
        true => format!("'{part}"),
        false => part.into(),
    };
    format!("\"{}\"", text.split(';').map(guard).collect::<Vec<_>>().join(";").replace('"', "\"\""))
}
