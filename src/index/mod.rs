//! What is known about a release.

mod catalogue;
pub mod words;

use anyhow::Result;

pub use catalogue::Catalogue;

use crate::lab::Lab;
use crate::model::{Api, Call};

/// Citadel takes this many neighbours by signature.
const BY_SIGNATURE: usize = 20;

pub struct Index {
    pub catalogue: Catalogue,
    signatures: Vec<words::Vector>,
}

impl Index {
    pub fn open(lab: &Lab) -> Result<Self> {
        let path = crate::lab::cache_folder()?.join("indexes").join(format!("{}.json", lab.release.build));
        let _lock = crate::lab::lock(&path)?;
        let catalogue = match std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            Some(apis) => Catalogue::new(apis),
            None => {
                let _bar = crate::progress::bar("listing the APIs", None);
                let (catalogue, _) = Catalogue::introspect(lab)?;
                std::fs::write(&path, serde_json::to_vec(&catalogue.apis)?)?;
                catalogue
            }
        };
        Ok(Self { signatures: words::signature_vectors(&catalogue.apis), catalogue })
    }

    pub fn seeds(&self, _api: &str) -> &[Call] {
        &[]
    }

    /// The other forms of the operator, then the nearest by signature, among those that are `usable`.
    pub fn siblings(&self, api: &Api, usable: impl Fn(&Api) -> bool) -> Vec<&Api> {
        let Some(at) = self.catalogue.position(&api.name) else { return Vec::new() };
        let others = self.catalogue.apis.iter().zip(&self.signatures).filter(|(other, _)| other.name != api.name);
        let mut ranked: Vec<(f32, &Api)> =
            others.map(|(other, vector)| (words::cosine(&self.signatures[at], vector), other)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let operator = words::operator(&api.name);
        let (forms, rest): (Vec<&Api>, Vec<&Api>) =
            ranked.into_iter().map(|(_, api)| api).partition(|api| words::operator(&api.name) == operator);
        forms
            .into_iter()
            .filter(|api| usable(api))
            .chain(rest.into_iter().filter(|api| usable(api)).take(BY_SIGNATURE))
            .collect()
    }
}
