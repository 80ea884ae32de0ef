//! What public output leaves out. An id is a hash of an API's name, a symptom and a report, so it can give them away.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use crate::model::{Affected, Family, Finding};

/// By default it leaves out nothing.
#[derive(Default)]
pub(crate) struct Redaction {
    /// By the id of a finding that is held back, the part of it that is not.
    parts: HashMap<String, Option<Finding>>,
    ids: HashSet<String>,
    apis: HashSet<String>,
    /// How many of those findings still count as bugs.
    pub open: usize,
    is_public: bool,
}

impl Redaction {
    pub(crate) fn public() -> Self {
        Self { is_public: true, ..Self::default() }
    }

    /// Leaves out all of `finding` but `part`.
    pub(crate) fn hold(&mut self, finding: &Finding, part: Option<Finding>) {
        let is_shown = |id: &&String| part.iter().flat_map(Finding::ids).any(|shown| shown == *id);
        self.ids.extend(finding.ids().filter(|id| !is_shown(id)).cloned());
        let shown: HashSet<&String> = part.iter().flat_map(|part| &part.affected).flat_map(Affected::names).collect();
        let held = finding.affected.iter().filter(|row| !shown.contains(&row.api));
        self.apis.extend(held.flat_map(Affected::names).cloned());
        self.parts.insert(finding.id.clone(), part);
    }

    /// How many findings are left out, whole or in part.
    pub(crate) fn count(&self) -> usize {
        self.parts.len()
    }

    pub(crate) fn hides(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    pub(crate) fn finding(&self, finding: Finding) -> Option<Finding> {
        self.parts.get(&finding.id).cloned().unwrap_or(Some(finding))
    }

    /// One hunt's findings share a family, so a harmless finding's names the siblings that crashed.
    pub(crate) fn family(&self, mut family: Family) -> Family {
        family.members.retain(|member| !self.apis.contains(&member.api));
        if self.apis.contains(&family.culprit) {
            family.culprit.clear();
        }
        family
    }

    /// A note's body without what is held back, unless it is about nothing else.
    pub(super) fn note(&self, key: &str, mut body: Json) -> Option<Json> {
        // A failed job's error may name the operator's paths and hosts.
        if let (true, Json::Object(fields)) = (self.is_public && key.starts_with("job/"), &mut body) {
            fields.remove("fault");
        }
        if self.parts.is_empty() {
            return Some(body);
        } else if key.starts_with("family/") {
            body = serde_json::to_value(self.family(serde_json::from_value(body).ok()?)).ok()?;
        }
        self.drop_ids(&mut body);
        let names_one = |text: &str| text.split(|c: char| !c.is_ascii_hexdigit()).any(|word| self.hides(word));
        (!names_one(key) && !names_one(&body.to_string())).then_some(body)
    }

    /// From lists and tables at any depth, so that a new kind of note needs no rule of its own.
    fn drop_ids(&self, value: &mut Json) {
        match value {
            Json::Array(items) => {
                items.retain(|item| !item.as_str().is_some_and(|text| self.hides(text)));
                items.iter_mut().for_each(|item| self.drop_ids(item));
            }
            Json::Object(fields) => {
                fields.retain(|name, _| !self.hides(name));
                fields.values_mut().for_each(|field| self.drop_ids(field));
            }
            _ => {}
        }
    }
}
