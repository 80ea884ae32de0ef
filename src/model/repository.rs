//! The names of repositories and of their issues.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::pattern;

/// `owner/name`, in lower case, since GitHub ignores case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Repository(String);

impl FromStr for Repository {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match pattern!(r"^(?-u:[\w-]+/\.*[\w-][\w.-]*)$").is_match(name) {
            true => Ok(Self(name.to_lowercase())),
            false => Err(format!("`{name}` is no repository; write owner/name")),
        }
    }
}

impl TryFrom<String> for Repository {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Repository {
    pub(crate) fn thread(&self, number: u64) -> Thread {
        Thread { repository: self.clone(), number }
    }
}

/// An issue or a pull request.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Thread {
    pub repository: Repository,
    pub number: u64,
}

impl Thread {
    /// Reads `owner/name#N` or an issue's URL, and `#N` if `here` says where that is.
    pub(crate) fn parse(text: &str, here: Option<&Repository>) -> Option<Self> {
        let short = pattern!(r"^([^\s#:]+)?#(\d+)$").captures(text);
        let url = || pattern!(r"^https?://[^/]+/([^/]+/[^/]+)/(?:issues|pull)/(\d+)(?:[/?#]\S*)?$").captures(text);
        let found = short.or_else(url)?;
        let repository = found.get(1).map_or(here.cloned(), |name| name.as_str().parse().ok())?;
        Some(Self { repository, number: found[2].parse().ok()? })
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repository, self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_names_the_same_thread() {
        let here: Repository = "acme/lib".parse().unwrap();
        for text in
            ["#7", "Acme/Lib#7", "https://github.com/acme/lib/issues/7#issuecomment-1", "http://h:1/acme/lib/pull/7/"]
        {
            assert_eq!(Thread::parse(text, Some(&here)), Some(here.thread(7)), "{text}");
        }
        for text in ["#7", "lib#7", "acme/..#7", "a/b/c#7", "https://github.com/acme/lib", "acme/lib#x"] {
            assert_eq!(Thread::parse(text, None), None, "{text}");
        }
    }
}
