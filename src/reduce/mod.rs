//! Makes calls, programs and scripts smaller for as long as a predicate holds. It knows nothing of bugs.

pub(crate) mod call;
pub(crate) mod program;
pub(crate) mod script;

use anyhow::Result;

/// One way to make a `T` smaller.
pub(crate) trait Cut<T>: PartialEq {
    fn applied_to(&self, whole: &T) -> Option<T>;
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    pub rounds: usize,
    /// Candidates for each item in each round.
    pub width: usize,
}

/// Shrinks all `items` in step, so that their candidates can run together. `cuts` gives the largest gains first.
/// `holds` is given each candidate with the place of its item.
pub(crate) fn minimise<T: PartialEq, C: Cut<T>>(
    items: &mut [T],
    budget: Budget,
    cuts: impl Fn(&T) -> Vec<C>,
    holds: impl Fn(&[usize], &[T]) -> Result<Vec<bool>>,
) -> Result<()> {
    let mut refused: Vec<Vec<C>> = items.iter().map(|_| Vec::new()).collect();
    for _ in 0..budget.rounds {
        let (mut places, mut tried, mut candidates) = (Vec::new(), Vec::new(), Vec::<T>::new());
        for (at, item) in items.iter().enumerate() {
            let first = candidates.len();
            for cut in cuts(item).into_iter().filter(|cut| !refused[at].contains(cut)) {
                if candidates.len() - first == budget.width {
                    break;
                }
                if let Some(smaller) = cut.applied_to(item).filter(|it| it != item && !candidates[first..].contains(it))
                {
                    places.push(at);
                    tried.push(cut);
                    candidates.push(smaller);
                }
            }
        }
        if candidates.is_empty() {
            break;
        }
        let (verdicts, mut changed) = (holds(&places, &candidates)?, None);
        for (((at, cut), smaller), holds) in places.into_iter().zip(tried).zip(candidates).zip(verdicts) {
            if !holds {
                refused[at].push(cut);
            } else if changed.replace(at) != Some(at) {
                items[at] = smaller;
            }
        }
    }
    Ok(())
}

/// `minimise` for one item.
pub(crate) fn smallest<T: PartialEq, C: Cut<T>>(
    item: T,
    budget: Budget,
    cuts: impl Fn(&T) -> Vec<C>,
    holds: impl Fn(&[T]) -> Result<Vec<bool>>,
) -> Result<T> {
    let mut items = [item];
    minimise(&mut items, budget, cuts, |_, candidates| holds(candidates))?;
    let [item] = items;
    Ok(item)
}
