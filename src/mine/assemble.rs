//! Chooses the block that shows the bug, and joins the blocks that belong with it.

use std::collections::BTreeSet;

use super::culprit::Mentions;
use super::markdown::{Document, Segment};
use super::{imports, repair, uses};
use crate::pattern;
use crate::syntax::Script;

/// Bounds the work on a report made of nothing but blocks.
const MOST_BLOCKS: usize = 64;

struct Block<'d> {
    segment: &'d Segment,
    /// The block alone, as written.
    script: Script,
    /// Names that nothing in the block, and no usual import, explains.
    needs: BTreeSet<String>,
}

pub(super) fn script(document: &Document, mentions: &Mentions, claims_crash: bool) -> Option<Script> {
    let blocks: Vec<Block> = document.segments.iter().filter_map(Block::of).take(MOST_BLOCKS).collect();
    let mut best: Option<(f64, usize, BTreeSet<usize>)> = None;
    for (at, block) in blocks.iter().enumerate() {
        let chosen = with_definitions(&blocks, at);
        let script = joined(&blocks, &chosen);
        let Some(blame) = uses::in_script(&script).iter().map(|used| mentions.weight(&used.api)).reduce(f64::max)
        else {
            continue;
        };
        let complete = imports::free_names(&script).next().is_none();
        let is_reproducer = pattern!(r"reproduc|repro\b|standalone|script|example");
        let score = blame.min(6.0) + 8.0 * f64::from(complete) - 10.0 * f64::from(block.is_contrast())
            + 3.0 * f64::from(is_reproducer.is_match(&block.segment.section))
            + 2.0 * f64::from(uses::framework(&block.script).is_some())
            + f64::from(block.segment.fenced)
            - 6.0 * f64::from(block.segment.section.contains("log"));
        if best.as_ref().is_none_or(|(top, ..)| score > *top) {
            best = Some((score, at, chosen));
        }
    }
    let (_, main, mut chosen) = best?;
    let mut script = joined(&blocks, &chosen);
    for (at, block) in blocks.iter().enumerate().skip(main + 1) {
        let continues = !block.needs.is_empty() && block.needs.is_subset(&script.bound);
        if continues && block.segment.fenced && !block.is_contrast() && !block.segment.section.contains("log") {
            chosen.insert(at);
            script = joined(&blocks, &chosen);
        }
    }
    Some(unguarded(script, claims_crash))
}

impl<'d> Block<'d> {
    fn of(segment: &'d Segment) -> Option<Self> {
        let foreign = pattern!(
            r"^(c|cc|cpp|c\+\+|cuda|java|kotlin|swift|go|rust|js|javascript|diff|cmake|mlir|json|yaml|output)$"
        );
        if (foreign.is_match(&segment.language)
            && !pattern!(r"(?m)^import (torch|tensorflow)\b").is_match(&segment.text))
            || !(segment.text.contains('(') || segment.text.contains("import ") || segment.fenced)
        {
            return None;
        }
        let statements = repair::statements(&segment.text);
        let bound: BTreeSet<&String> = statements.iter().flat_map(|statement| &statement.bound).collect();
        // Output and prose can parse. They give themselves away by using nothing that is known.
        let is_known = |statement: &&Script| {
            let known =
                |name: &&str| bound.contains(&(*name).to_owned()) || imports::conventional(statement, name).is_some();
            let is_expression = statement.expression_statements.first().is_some_and(|span| span.start == 0);
            let is_call = statement.calls.last().is_some_and(|site| !site.args.is_empty() || site.method.is_some());
            !is_expression || statement.used().iter().any(known) || (segment.fenced && is_call && statements.len() < 4)
        };
        let kept: Vec<&Script> = statements.iter().filter(is_known).collect();
        let has_import = kept.iter().any(|statement| uses::framework(statement).is_some());
        let calls = kept.iter().filter(|statement| !statement.calls.is_empty()).count();
        if kept.is_empty()
            || !(segment.fenced || has_import || calls > 1 || (calls == 1 && segment.section.contains("reproduc")))
        {
            return None;
        }
        let sources: Vec<&str> = kept.iter().map(|statement| statement.source.as_str()).collect();
        let script = Script::parse(&(sources.join("\n") + "\n"));
        let unexplained = imports::free_names(&script).filter(|name| imports::conventional(&script, name).is_none());
        Some(Self { segment, needs: unexplained.map(str::to_owned).collect(), script })
    }

    fn is_contrast(&self) -> bool {
        let first = self.segment.text.trim_start().lines().next().unwrap_or("");
        self.segment.is_contrast() || pattern!(r"(?i)^#.*\b(is fine|works|no crash|workaround)\b").is_match(first)
    }
}

/// The block at `main`, with the earlier blocks that define what it uses.
fn with_definitions(blocks: &[Block], main: usize) -> BTreeSet<usize> {
    let mut chosen = BTreeSet::from([main]);
    let mut needs = blocks[main].needs.clone();
    for (at, block) in blocks[..main].iter().enumerate().rev() {
        let only_imports = block.script.calls.is_empty() && !block.script.imports.is_empty();
        if only_imports || !needs.is_disjoint(&block.script.bound) {
            chosen.insert(at);
            needs = &(&needs - &block.script.bound) | &block.needs;
        }
    }
    chosen
}

fn joined(blocks: &[Block], chosen: &BTreeSet<usize>) -> Script {
    let script = match Vec::from_iter(chosen)[..] {
        [only] => blocks[*only].script.clone(),
        _ => Script::parse(&chosen.iter().map(|at| blocks[*at].script.source.as_str()).collect::<String>()),
    };
    let missing = imports::missing(&script);
    if missing.is_empty() || script.source.starts_with("from __future__") {
        return script;
    }
    Script::parse(&format!("{}\n{}", missing.join("\n"), script.source))
}

/// Removes the `try` that fuzzers put around their call, which would hide the reported exception.
/// Before a crash it stays unless it ends the script, since the crash may come after it.
fn unguarded(mut script: Script, claims_crash: bool) -> Script {
    for _nesting in 0..3 {
        let end = script.source.trim_end().len();
        let edits: Vec<_> = (script.swallowing_tries.iter())
            .filter(|(statement, _)| !claims_crash || statement.end >= end)
            .map(|(statement, body)| {
                let margin = body.start - script.source[..body.start].rfind('\n').map_or(0, |at| at + 1);
                let lines = script.text(body).lines();
                let unindented = lines.map(|line| &line[margin.min(line.len() - line.trim_ascii_start().len())..]);
                (statement.clone(), unindented.collect::<Vec<_>>().join("\n"))
            })
            .collect();
        if edits.is_empty() {
            break;
        }
        script = Script::parse(&script.edited(edits));
    }
    script
}
