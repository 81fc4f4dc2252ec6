//! Turns what WSO2 exports into manifests.

mod api;
mod application;
mod catalog;
mod certificates;
mod endpoints;
mod flows;
mod operations;
mod security;
mod tiers;

use drawgate_document::{Fault, Node, Position};
use drawgate_model::manifest::{Api, Kind, Manifest};
use serde_json::Value;

pub(crate) use application::grants;
pub use catalog::Catalog;
pub(crate) use certificates::{HOLDER_PREFIX, authority_name};
pub(crate) use flows::{OWN_POLICY, is_unfinished, policy_stem, stand_ins};
pub(crate) use security::RESIDENT;
pub(crate) use tiers::{application_limits, application_tiers};

use crate::finding::{Findings, Place};
use crate::loose::{Loose, without_nulls};
use crate::project::{Content, Export, Project, TierLevel};

#[derive(Default)]
pub struct Translation {
    pub manifests: Vec<Manifest>,
    pub findings: Findings,
}

impl Translation {
    fn add(&mut self, kind: Kind, json: Value) -> Result<(), Fault> {
        self.manifests.push(manifest(kind, json)?);
        Ok(())
    }

    /// Whether something could not be translated.
    pub fn is_held(&self) -> bool {
        self.findings.blockers().next().is_some()
    }

    /// The API that the item is about. A product's members come before it.
    pub(crate) fn api_mut(&mut self) -> Option<&mut Api> {
        self.manifests.iter_mut().rev().find_map(|it| if let Manifest::Api(api) = it { Some(api) } else { None })
    }
}

/// Our own checks say what is wrong with a name, a URL or a path.
pub(crate) fn manifest(kind: Kind, json: Value) -> Result<Manifest, Fault> {
    let node = Node::from_json(&json, Position { line: 1, column: 1 });
    Manifest::read(node, Some(kind)).map_err(|fault| Fault { at: None, ..fault }.under(&format!("as {kind}")))
}

impl Catalog {
    /// Later translations count on what this one makes, so go back to an earlier catalog if that is not saved.
    pub fn translate(&mut self, export: &Export) -> Result<Translation, Fault> {
        let mut translation = Translation::default();
        match &export.0 {
            Content::Tier { level, data } => {
                let (name, place) = (data["policyName"].text().unwrap_or_default(), Place::file("the policy"));
                let limits = tiers::of_policy(data).map_err(Fault::new)?;
                if *level == TierLevel::Subscription {
                    let plan =
                        serde_json::json!({"name": name, "description": data["description"].text(), "limits": limits});
                    translation.add(Kind::Plan, without_nulls(plan))?;
                } else {
                    translation.findings.note(&place, "it becomes limits of what names it in this import");
                    self.tiers.insert((*level, name.to_lowercase()), limits);
                }
                if !data["permissions"]["roles"].words().is_empty()
                    && !data["permissions"]["roles"].words().iter().all(|it| it.ends_with("everyone"))
                {
                    translation
                        .findings
                        .note(&place, "a plan is not bound to roles; use an API's `approval` or `visible_to`");
                }
            }
            Content::Project(project) => return self.translate_project(project, false, None),
            Content::Application { place, data } => application::translate(data, place, self, &mut translation)?,
        }
        translation.manifests.iter().for_each(|manifest| self.learn(manifest));
        Ok(translation)
    }

    /// `present` is the API as it is stored, of which all is kept that the project cannot say or does not change.
    pub(crate) fn translate_project(
        &mut self,
        project: &Project,
        updates_members: bool,
        present: Option<&Api>,
    ) -> Result<Translation, Fault> {
        let (mut all, mut ahead) = (Translation::default(), std::borrow::Cow::Borrowed(&*self));
        for member in &project.members {
            let label = member.label();
            if ahead.has_api(&label) && !updates_members {
                all.findings
                    .note(&project.place("apis"), format!("the member {label} is there already, and stays as it is"));
                continue;
            }
            let folder = format!("APIs/{}", label.replace(' ', "-"));
            let within = |fault: Fault| Fault { file: Some(format!("{folder}/{}", member.file)), ..fault };
            let ahead = ahead.to_mut();
            let stored = ahead.stored_members.remove(&drawgate_model::name_key(&label));
            ahead.team = stored.as_ref().map_or(self.team.clone(), |api| api.team.clone());
            let Translation { manifests, findings } =
                ahead.translate_project(member, false, stored.as_ref()).map_err(within)?;
            ahead.team = self.team.clone();
            all.manifests.extend(manifests);
            for mut finding in findings.0 {
                if Some(&finding.place.file) != member.parameter_file.as_ref() {
                    finding.place.file = format!("{folder}/{}", finding.place.file);
                }
                all.findings.add(finding);
            }
        }
        api::translate(project, &ahead, present, &mut all).map_err(|fault| fault.in_file(&project.file))?;
        all.manifests.iter().for_each(|manifest| self.learn(manifest));
        Ok(all)
    }
}
