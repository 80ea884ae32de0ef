//! An earlier sweep, against which only what has become worse fails.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use super::{Cell, Status};
use crate::error::BadInput;
use crate::file;

pub(crate) struct Baseline(BTreeMap<(String, String), Status>);

impl Baseline {
    /// From what `sweep --json` printed.
    pub(crate) fn read(path: &Path) -> Result<Self, BadInput> {
        let bad = |cause: String| BadInput(format!("{}: {cause}", path.display()));
        let text = File::open(path).map_err(|error| error.to_string()).and_then(file::text).map_err(bad)?;
        let mut cells = BTreeMap::new();
        for (at, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let Cell { api, dtype, status, .. } = serde_json::from_str(line)
                .map_err(|error| bad(format!("line {} is no row of `kinfuzz sweep --json`: {error}", at + 1)))?;
            cells.insert((api, dtype), status);
        }
        if cells.is_empty() { Err(bad("it holds no row".into())) } else { Ok(Self(cells)) }
    }

    pub(crate) fn is_worse(&self, cell: &Cell) -> bool {
        match (self.0.get(&(cell.api.clone(), cell.dtype.clone())), cell.status) {
            (_, Status::Agrees | Status::Undecided) => false,
            (before, Status::Unsupported) => before == Some(&Status::Agrees),
            (before, now) => before.is_none_or(|before| now < *before),
        }
    }

    /// The cells that agreed, and that `cells` lack or cannot judge though they are `in_scope`.
    pub(crate) fn unjudged(&self, cells: &[Cell], in_scope: impl Fn(&str, &str) -> bool) -> Vec<String> {
        let now: BTreeMap<_, _> = cells.iter().map(|cell| ((&cell.api, &cell.dtype), cell.status)).collect();
        let agreed = self.0.iter().filter(|((api, dtype), status)| **status == Status::Agrees && in_scope(api, dtype));
        let lost = agreed.filter(|((api, dtype), _)| now.get(&(api, dtype)).is_none_or(|it| *it == Status::Undecided));
        lost.map(|((api, dtype), _)| format!("{api} in {dtype}")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Status::*;
    use super::*;

    #[test]
    fn only_a_cell_that_has_become_worse_fails_and_one_that_is_lost_is_not_passed() {
        let cell = |status| Cell {
            api: "a".into(),
            dtype: "b".into(),
            status,
            detail: String::new(),
            reproducer: None,
            is_new: false,
        };
        let was =
            |status: Option<Status>| Baseline(status.map(|it| (("a".into(), "b".into()), it)).into_iter().collect());
        let fails = |before| [Crashes, Differs, Unsupported, Agrees].map(|now| was(before).is_worse(&cell(now)));
        assert_eq!(fails(Some(Agrees)), [true, true, true, false]);
        assert_eq!(fails(Some(Differs)), [true, false, false, false]);
        assert_eq!([fails(None), fails(Some(Unsupported))], [[true, true, false, false]; 2]);
        for now in [&[][..], &[cell(Undecided)]] {
            assert_eq!(was(Some(Agrees)).unjudged(now, |_, _| true), ["a in b"]);
            assert!(was(Some(Agrees)).unjudged(now, |_, _| false).is_empty());
        }
    }
}
