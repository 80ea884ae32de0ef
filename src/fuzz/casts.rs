//! A conversion for each pair of dtypes. A compiler has code of its own for many of them.

use std::ops::Range;

use super::draw::{Drawn, SIZES, dtypes};
use super::mutate::{Fill, filled};
use super::{Fuzzer, Mode};
use crate::model::{Arg, Call, Pass, Tensor, Value};

impl Fuzzer<'_> {
    /// None, unless the framework's cast is among this run's APIs.
    pub(super) fn casts(&self, numbers: Range<usize>) -> Vec<Drawn> {
        let Some(api) = self.apis.iter().find(|api| api.names().any(|name| name == self.patterns.cast)) else {
            return Vec::new();
        };
        let dtypes = dtypes(self.lab.release.framework);
        let cast = |number| {
            let ([from, to], mut rng) = (pair(&dtypes, number), self.rng(Mode::Casts, number));
            let like = Tensor::filled(from, vec![*rng.choice(&SIZES[2..])?], Value::Int(1));
            let arg = |value| Arg { name: String::new(), value, pass: Pass::Position, init: false };
            let args = vec![arg(filled(&like, Fill::Positive, 0, &mut rng).into()), arg(Value::Dtype(to.into()))];
            let call = Call { api: api.name.clone(), form: api.form, args };
            Some(Drawn { call: self.index.catalogue.bind(&call).unwrap_or(call), is_elementwise: true })
        };
        numbers.filter_map(cast).collect()
    }
}

/// Two different dtypes. Each pair comes once before any comes again.
fn pair<'d>(dtypes: &[&'d str], number: usize) -> [&'d str; 2] {
    let others = dtypes.len() - 1;
    let from = number / others % dtypes.len();
    [dtypes[from], dtypes[(from + 1 + number % others) % dtypes.len()]]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::model::Framework;

    #[test]
    fn one_lap_holds_every_pair_of_different_dtypes() {
        for all in [Framework::Torch, Framework::Tensorflow].map(dtypes) {
            let lap = all.len() * (all.len() - 1);
            let pairs = BTreeSet::from_iter((7..7 + lap).map(|number| pair(&all, number)));
            assert!(pairs.len() == lap && pairs.iter().all(|[from, to]| from != to));
        }
    }
}
