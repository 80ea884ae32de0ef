//! Comment commands as data. Nothing here does I/O.

use clap::{CommandFactory, Parser};

use crate::mine::spoken_lines;
use crate::model::{Repository, Thread};
use crate::pattern;

/// More in one comment would be a way around the caps on work.
const MOST_PER_COMMENT: usize = 5;

#[derive(Debug, Clone, PartialEq, Parser)]
#[command(name = "/kinfuzz", disable_help_flag = true, disable_help_subcommand = true)]
pub(super) enum Command {
    /// Run findings again. On a pull request, compare its base with its head
    Verify {
        #[arg(value_name = "FINDING|#ISSUE")]
        subjects: Vec<Subject>,
    },
    /// Say whether this report, or another, is a bug, is fixed or is a regression
    Triage {
        #[arg(value_name = "#ISSUE", value_parser = issue)]
        issue: Option<String>,
    },
    /// The same, with the first bad and the first fixed release among all that are published
    Bisect {
        #[arg(value_name = "#ISSUE", value_parser = issue)]
        issue: Option<String>,
    },
    /// Reproduce this report, or another, and try its siblings
    Hunt {
        #[arg(value_name = "#ISSUE", value_parser = issue)]
        issue: Option<String>,
    },
    /// Fuzz an API and those named like it, for a few minutes
    Fuzz {
        #[arg(value_name = "API", value_parser = api)]
        api: String,
    },
    /// Close a finding as a duplicate
    Dup {
        #[arg(value_name = "#ISSUE", value_parser = issue)]
        original: String,
        #[arg(value_name = "FINDING")]
        subject: Option<Subject>,
    },
    /// Close a finding as no bug; it is not filed again
    Invalid {
        #[arg(value_name = "FINDING")]
        subject: Option<Subject>,
    },
    /// Publish a finding that is held back, or take back dup or invalid
    Approve {
        #[arg(value_name = "FINDING|#ISSUE")]
        subject: Option<Subject>,
    },
    /// Post a finding on the framework's own tracker
    Upstream {
        #[arg(value_name = "FINDING")]
        subject: Option<Subject>,
    },
    /// Show these commands
    Help,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Subject {
    /// An id, or the start of one.
    Finding(String),
    /// As it was written.
    Issue(String),
}

impl std::str::FromStr for Subject {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match pattern!(r"^[0-9a-fA-F]{6,10}$").is_match(word) {
            true => Ok(Self::Finding(word.to_lowercase())),
            false => issue(word).map(Self::Issue).map_err(|_| "expected a finding's id, or an issue such as #12"),
        }
    }
}

fn issue(word: &str) -> Result<String, &'static str> {
    let anywhere: Option<Repository> = "any/where".parse().ok();
    Thread::parse(word, anywhere.as_ref()).map(|_| word.to_owned()).ok_or("expected an issue, such as #12 or its URL")
}

fn api(word: &str) -> Result<String, &'static str> {
    let name = crate::model::Framework::api_name(word).filter(|name| pattern!(r"^(?-u:\w+(\.\w+)+)$").is_match(name));
    name.ok_or("expected a full name, such as torch.nn.Conv2d or tf.gather")
}

/// The commands that a comment gives, each as its words after `/kinfuzz`.
pub(super) fn lines(body: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for line in spoken_lines(body) {
        let mut words = line.split_whitespace().map(|word| word.trim_end_matches([',', '.']).trim_matches('`'));
        if words.next().is_some_and(|first| first.eq_ignore_ascii_case("/kinfuzz")) {
            let verb = words.next().unwrap_or("help").to_lowercase();
            // "dup of #12"
            let rest = words.filter(|word| *word != "of" && !word.is_empty()).take(20);
            let line = std::iter::once(&*verb).chain(rest).collect::<Vec<_>>().join(" ");
            lines.extend((!lines.contains(&line) && lines.len() < MOST_PER_COMMENT).then_some(line));
        }
    }
    lines
}

impl Command {
    /// The error is for the commenter.
    pub(crate) fn of(line: &str) -> Result<Self, String> {
        Self::try_parse_from(["/kinfuzz"].into_iter().chain(line.split(' '))).map_err(|error| {
            let message = error.to_string();
            let cause = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            cause.split_whitespace().collect::<Vec<_>>().join(" ")
        })
    }

    /// A person's word on a finding holds however old it is.
    pub(crate) fn is_lasting(&self) -> bool {
        matches!(self, Self::Dup { .. } | Self::Invalid { .. } | Self::Approve { .. })
    }

    /// Each command's usage and job.
    pub(crate) fn catalogue() -> Vec<(String, String)> {
        let mut all = Self::command();
        all.build();
        let row = |command: &mut clap::Command| {
            let usage = command.render_usage().to_string().replace("Usage: ", "");
            (usage, command.get_about().map(ToString::to_string).unwrap_or_default())
        };
        all.get_subcommands_mut().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_what_the_author_says_is_a_command() {
        assert_eq!(
            lines("Thanks.\r\n/Kinfuzz  Verify #12, `abcdef12`\r\n\r\n/kinfuzz"),
            ["verify #12 abcdef12", "help"]
        );
        assert_eq!(lines("/kinfuzz fuzz torch.Tensor.__add__"), ["fuzz torch.Tensor.__add__"]);
        for shown in [
            "> /kinfuzz hunt",
            "> quoted\n/kinfuzz hunt",
            "```\n/kinfuzz hunt\n```",
            "~~~\n\n/kinfuzz hunt",
            "    /kinfuzz hunt",
            "`/kinfuzz hunt`",
            "`a\n/kinfuzz hunt`",
            "<!--\n/kinfuzz hunt\n-->",
            "<blockquote>\n\n/kinfuzz hunt\n\n</blockquote>",
            "try /kinfuzz hunt",
            "/kinfuzzer hunt",
        ] {
            assert_eq!(lines(shown), [""; 0], "{shown}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        let dup = Command::Dup { original: "#7".into(), subject: None };
        assert_eq!(Command::of(&lines("/kinfuzz dup of #7.")[0]), Ok(dup));
        for (line, words) in
            [("verfy", "verfy"), ("fuzz", "<API>"), ("fuzz conv2d", "full name"), ("verify it", "finding's id")]
        {
            assert!(Command::of(line).unwrap_err().contains(words), "{:?}", Command::of(line));
        }
        assert!(Command::catalogue().iter().any(|(usage, _)| usage == "/kinfuzz fuzz <API>"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_comment_parses_and_none_commands_from_a_quote_or_a_fence(
            body in r"(/kinfuzz|verify|dup|fuzz|--|#7|abcdef|torch\.f|[ \n\r\t>`*<\[\-]|\PC){0,30}"
        ) {
            for line in lines(&body) {
                prop_assert!(Command::of(&line).map_or_else(|cause| !cause.is_empty(), |_| true));
            }
            let body = body.replace('\r', "\n");
            let quoted: String = body.lines().map(|line| format!("> {line}\n")).collect();
            prop_assert!(lines(&quoted).is_empty());
            prop_assert!(lines(&crate::text::markdown::fenced(&body, "")).is_empty());
        }
    }
}
