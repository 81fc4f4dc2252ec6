//! The index by which APIs are searched, and by which the Store lists them without reading their revisions.

use std::collections::BTreeSet;

use drawgate_model::manifest::{Api, State, Tag};
use drawgate_model::{Id, Name, Role, Version};
use serde::{Deserialize, Serialize};

use crate::apis::{Draft, Terms};
use crate::column::{Json, from_row};
use crate::query::Query;
use crate::{Result, Tx, revisions};

/// Characters of a description.
const SEARCHED: usize = 1000;
const SUMMARY: usize = 240;

#[derive(Serialize, Deserialize)]
pub struct Card {
    pub name: Name,
    pub version: Version,
    pub state: State,
    pub summary: String,
    pub tags: BTreeSet<Tag>,
}

pub struct Listing {
    pub sort_key: String,
    pub api: Id,
    pub card: Card,
    pub logo: Option<String>,
}

from_row!(Listing { sort_key, api, card: json, logo });

/// Who looks. A restricted API is seen by the holders of its roles, and by those who work on it.
#[derive(Default)]
pub struct Viewer {
    pub sees_all: bool,
    pub roles: BTreeSet<Role>,
    pub works_for: Vec<Id>,
}

impl Viewer {
    pub fn sees(&self, team: Id, visible_to: &BTreeSet<Role>) -> bool {
        self.sees_all || visible_to.is_empty() || self.works_for.contains(&team) || !self.roles.is_disjoint(visible_to)
    }

    /// [`Viewer::sees`], for the listing `l`.
    fn narrow(&self, query: Query) -> Query {
        if self.sees_all {
            return query;
        }
        query
            .among("AND (l.is_restricted = 0 OR l.team_id", self.works_for.clone())
            .among(
                "OR EXISTS (SELECT 1 FROM api_audiences a WHERE a.api_id = l.api_id AND a.role_name",
                self.roles.clone(),
            )
            .sql("))")
    }
}

impl Card {
    /// `design` is the deployed revision, so that nothing of the draft shows before it is deployed.
    pub fn of(draft: &Draft, design: &Api) -> Self {
        let (name, version, tags) = (design.name.clone(), design.version.clone(), draft.terms.tags.clone());
        Self {
            name,
            version,
            state: draft.state,
            summary: summary(design.description.as_deref().unwrap_or_default()),
            tags,
        }
    }
}

/// The first paragraph of some Markdown, without the commonest marks.
fn summary(description: &str) -> String {
    let lines = description.lines().map(str::trim).skip_while(|line| line.is_empty() || line.starts_with('#'));
    let paragraph = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    let (mut text, mut rest) = (String::new(), &*paragraph);
    while let Some((before, after)) = rest.split_once("](")
        && let (Some((plain, label)), Some((_, tail))) = (before.rsplit_once('['), after.split_once(')'))
    {
        (text, rest) = (text + plain + label, tail);
    }
    let text = (text + rest).replace("**", "").replace('`', "");
    text.char_indices().nth(SUMMARY).map_or(text.clone(), |(end, _)| format!("{}…", text[..end].trim_end()))
}

fn words(draft: &Draft, design: &Api) -> String {
    let description: String = design.description.iter().flat_map(|text| text.chars()).take(SEARCHED).collect();
    let tags: Vec<_> = draft.terms.tags.iter().map(|tag| &**tag).collect();
    format!("{} {} {} {} {description}", design.name, design.version, design.context, tags.join(" ")).to_lowercase()
}

pub async fn refresh(tx: &mut Tx, draft: &Draft) -> Result<()> {
    let (api, terms) = (&draft.id, &draft.terms);
    tx.execute("UPDATE apis SET search_words = ? WHERE id = ?", &[&words(draft, &draft.design), api]).await?;
    for table in ["listings", "api_tags", "api_audiences"] {
        tx.execute(&format!("DELETE FROM {table} WHERE api_id = ?"), &[api]).await?;
    }
    if !draft.state.takes_subscribers() {
        return Ok(());
    }
    for tag in &terms.tags {
        tx.execute("INSERT INTO api_tags (api_id, tag) VALUES (?, ?)", &[api, &&**tag]).await?;
    }
    for role in &terms.visible_to {
        tx.execute("INSERT INTO api_audiences (api_id, role_name) VALUES (?, ?)", &[api, role]).await?;
    }
    for deployment in revisions::deployments(tx, draft.id).await? {
        let Some(revision) = revisions::get(tx, draft.id, deployment.revision).await? else { continue };
        let design = &revision.design;
        let (sort_key, is_restricted) = (format!("{:.200} {api}", design.name.key()), !terms.visible_to.is_empty());
        let sql = "INSERT INTO listings (environment_id, sort_key, api_id, team_id, is_restricted, search_words, card) \
                   VALUES (?, ?, ?, ?, ?, ?, ?)";
        let (words, card) = (words(draft, design), Json(Card::of(draft, design)));
        tx.execute(sql, &[&deployment.environment, &sort_key, api, &draft.team, &is_restricted, &words, &card]).await?;
    }
    Ok(())
}

pub struct Shelved {
    pub id: Id,
    pub team: Id,
    pub state: State,
    pub version: String,
    terms: Terms,
}

from_row!(Shelved { id, team, state, version, terms: json });

/// Those versions of an API, itself among them, that the Store shows this viewer. Newest first.
pub async fn versions(tx: &mut Tx, environment: Id, viewer: &Viewer, api: Id) -> Result<Vec<Shelved>> {
    let sql = "SELECT a.id, a.team_id, a.lifecycle_state, d.version_name, COALESCE(a.terms, '{}') FROM deployments own \
        JOIN deployments d ON d.name_key = own.name_key AND d.environment_id = own.environment_id \
        JOIN apis a ON a.id = d.api_id WHERE own.api_id = ? AND own.environment_id = ? ORDER BY a.id DESC";
    let mut all: Vec<Shelved> = tx.all(sql, &[&api, &environment]).await?;
    all.retain(|it| it.state.is_served() && viewer.sees(it.team, &it.terms.visible_to));
    Ok(all)
}

pub struct Search<'s> {
    pub words: &'s str,
    pub tag: Option<&'s Tag>,
    /// A sort key.
    pub after: String,
    pub limit: i64,
}

/// By name.
pub async fn search(tx: &mut Tx, environment: Id, viewer: &Viewer, search: Search<'_>) -> Result<Vec<Listing>> {
    let select = "SELECT l.sort_key, l.api_id, l.card, (SELECT digest FROM api_logos g WHERE g.api_id = l.api_id) FROM listings l";
    let query = Query::new(select)
        .with("WHERE l.environment_id = ?", environment)
        .with("AND l.sort_key > ?", search.after)
        .containing("l.search_words", search.words)
        .with_any(
            "AND EXISTS (SELECT 1 FROM api_tags t WHERE t.api_id = l.api_id AND t.tag = ?)",
            search.tag.map(Tag::to_string),
        );
    viewer.narrow(query).with("ORDER BY l.sort_key LIMIT ?", search.limit).all(tx).await
}

/// The commonest first, each with its number of APIs.
pub async fn tags(tx: &mut Tx, environment: Id, viewer: &Viewer, limit: i64) -> Result<Vec<(String, i64)>> {
    let select = "SELECT t.tag, COUNT(*) FROM listings l JOIN api_tags t ON t.api_id = l.api_id";
    let query = viewer.narrow(Query::new(select).with("WHERE l.environment_id = ?", environment));
    query.with("GROUP BY t.tag ORDER BY COUNT(*) DESC, t.tag LIMIT ?", limit).all(tx).await
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_summary_is_the_first_paragraph_as_plain_text() {
        let description = "# Title\r\n\r\nSee **the** [guide](https://a.example) and\r\n`code` a](b.\r\n\r\nMore.";
        assert_eq!(super::summary(description), "See the guide and code a](b.");
        assert_eq!(super::summary(&"é".repeat(300)), "é".repeat(240) + "…");
    }
}
