//! What a compiler makes of each API: its operators, their decompositions and lowerings, and its gradient's.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Index;
use super::contexts::{Contexts, Overlap};
use crate::lab::protocol::{Snippet, Trace};
use crate::lab::{Batch, Lab, parallel_map, snippet};
use crate::model::{Call, Follow, Tensor, Trial};
use crate::progress;

const CALLS_PER_CHILD: usize = 300;

pub(super) struct Lowerings {
    contexts: Contexts,
    overlap: Overlap,
}

fn traced(lab: &Lab, calls: &[&Call]) -> Result<Vec<BTreeSet<String>>> {
    let framework = lab.release.framework;
    let with_gradient = |call: &&Call| {
        let tracked =
            |tensor: &Tensor| Tensor { requires_grad: tensor.is_operand() && tensor.is_floating(), ..tensor.clone() };
        let trial = match call.is_in_place() || call.lead().is_none() {
            true => Trial::new(framework, (*call).clone()),
            false => Trial { follow: Follow::Backward, ..Trial::new(framework, call.map_tensors(&tracked)) },
        };
        Snippet { trace: Some(Trace::Lowerings), ..snippet(&trial).unwrap_or_default() }
    };
    let (snippets, settings) =
        (Vec::from_iter(calls.iter().map(with_gradient)), lab.for_compiling(&framework.settings()));
    let ran = lab.batch(&Vec::from_iter(&snippets), Batch::new(&settings, lab.time_limit(false) / 10))?;
    Ok(ran.into_iter().map(|ran| ran.events.into_iter().collect()).collect())
}

impl Index {
    /// They are traced when the first compiler's fault needs them, and then kept with the index.
    fn lowerings(&self, lab: &Lab) -> Result<&Lowerings> {
        if let Some(known) = self.lowerings.get() {
            return Ok(known);
        }
        let trace = || {
            let apis =
                self.catalogue.apis.iter().enumerate().filter(|(_, api)| !api.private && self.scope.includes(api));
            let (places, calls): (Vec<usize>, Vec<&Call>) =
                apis.filter_map(|(at, api)| Some((at, &self.seeds(&api.name).first()?.call))).unzip();
            let bar = progress::bar("tracing lowerings", Some(calls.len().div_ceil(CALLS_PER_CHILD)));
            let seen = parallel_map(calls.chunks(CALLS_PER_CHILD), lab.workers(), |share| {
                traced(lab, share).inspect(|_| bar.inc(1))
            })?;
            let mut entered = vec![BTreeSet::new(); self.catalogue.apis.len()];
            places.into_iter().zip(seen.concat()).for_each(|(at, names)| entered[at] = names);
            let contexts = Contexts::new(&entered);
            self.cache("lowerings", &contexts).map(|()| contexts)
        };
        let contexts = self.cached("lowerings").map_or_else(trace, Ok)?;
        Ok(self.lowerings.get_or_init(|| Lowerings { overlap: Overlap::new(&contexts, false), contexts }))
    }

    /// As `entering`, for the operators and lowerings that an API and its gradient are compiled to.
    pub(crate) fn lowered_to(&self, lab: &Lab, is_meant: impl Fn(&str) -> bool) -> Result<Vec<(usize, String)>> {
        Ok(self.lowerings(lab)?.contexts.holding(is_meant))
    }

    /// For each API of the catalogue, from 0 to 1, how much of what `call` is lowered to it shares.
    pub(crate) fn lowered_alike(&self, lab: &Lab, call: &Call) -> Result<Vec<f32>> {
        let Lowerings { contexts, overlap } = self.lowerings(lab)?;
        let mut names = contexts.ids(&traced(lab, &[call])?[0]);
        // A call that is refused runs nothing.
        names.extend(self.catalogue.position(&call.api).iter().flat_map(|at| &contexts.entered[*at]));
        let own = overlap.set(&names);
        // An API that does more, with the culprit's operator inside, is a sibling too.
        let likeness =
            |at| 0.7 * overlap.jaccard(&own, overlap.of_api(at)) + 0.3 * overlap.share_in(&own, overlap.of_api(at));
        Ok((0..self.catalogue.apis.len()).map(likeness).collect())
    }
}
