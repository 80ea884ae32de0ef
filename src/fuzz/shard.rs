//! One of several equal parts of a campaign.

use std::fmt;
use std::str::FromStr;

use crate::index::operator;
use crate::model::Api;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Shard {
    /// From 0, as a Kubernetes Indexed Job and an Actions matrix count.
    index: u64,
    count: u64,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 0, count: 1 };

    /// The forms of an operator stay together, since they share their faults.
    pub(super) fn holds(self, api: &Api) -> bool {
        super::stable_hash(&operator(&api.name)) % self.count == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    /// `N/N` is `0/N`, so that the parts may be counted from 0 or from 1.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.trim().parse::<u64>().ok()?, count.trim().parse::<u64>().ok()?)));
        match numbers {
            Some((index, count @ 1..)) if index <= count => Ok(Self { index: index % count, count }),
            _ => Err("expected I/N, such as 2/4, with I from 0 to N-1 or from 1 to N"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_may_be_counted_from_0_or_from_1() {
        assert_eq!("3/3".parse::<Shard>(), "0/3".parse());
        assert_ne!("1/3".parse::<Shard>(), "0/3".parse());
        for bad in ["4/3", "0/0", "1", "a/b", "-1/2"] {
            assert!(bad.parse::<Shard>().is_err(), "{bad}");
        }
    }
}
