//! Chooses the block that shows the bug, and joins the blocks that belong with it.

use std::collections::BTreeSet;

use super::culprit::Mentions;
use super::markdown::{Document, Segment};
use super::{imports, repair, shell, uses};
use crate::model::Edit;
use crate::pattern;
use crate::syntax::{Script, Span, is_builtin, root};

/// Bounds the work on a report made of nothing but blocks.
const MOST_BLOCKS: usize = 64;
/// Dropped lines that are listed one by one.
const MOST_LISTED: usize = 8;

struct Block<'d> {
    segment: &'d Segment,
    /// The block alone, as written.
    script: Script,
    /// Names that nothing in the block, and no usual import, explains.
    needs: BTreeSet<String>,
    edits: Vec<Edit>,
}

pub(super) fn script(document: &Document, mentions: &Mentions) -> Option<(Script, Vec<Edit>)> {
    let blocks: Vec<Block> = document.segments.iter().filter_map(Block::of).take(MOST_BLOCKS).collect();
    let mut best: Option<(f64, usize, BTreeSet<usize>)> = None;
    for (at, block) in blocks.iter().enumerate() {
        let chosen = with_definitions(&blocks, at);
        let script = joined(&blocks, &chosen).0;
        let apis: BTreeSet<String> = uses::in_script(&script).into_iter().map(|used| used.api).collect();
        // A script that only starts a child may keep all its framework code in a string.
        let in_string =
            pattern!(r"(?s)import (torch|tensorflow).*sys\.executable").is_match(&script.source).then_some(0.0);
        let Some(blame) = apis.iter().map(|api| mentions.weight(api)).reduce(f64::max).or(in_string) else { continue };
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
    let (mut script, mut added) = joined(&blocks, &chosen);
    for (at, block) in blocks.iter().enumerate().skip(main + 1) {
        let continues = !block.needs.is_empty() && block.needs.is_subset(&script.bound);
        // A log may repeat a line of the script.
        let is_log = block.edits.iter().any(|edit| edit.to_string().contains("no Python"));
        if continues
            && !is_log
            && block.segment.fenced
            && !block.is_contrast()
            && !block.segment.section.contains("log")
        {
            chosen.insert(at);
            (script, added) = joined(&blocks, &chosen);
        }
    }
    let mut edits: Vec<Edit> = chosen.iter().flat_map(|at| blocks[*at].edits.clone()).collect();
    edits.extend((chosen.len() > 1).then(|| Edit::Harmless(format!("joined {} blocks", chosen.len()))));
    edits.extend(added.iter().map(|import| Edit::Harmless(format!("added `{import}`"))));
    Some((script, edits))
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
        let mut edits = Vec::new();
        let mut script = repair::whole(&segment.text).filter(|_| segment.fenced);
        let inner = script.is_none().then(|| shell::script_in(&segment.text)).flatten();
        if let Some(inner) = &inner {
            edits.push(Edit::Harmless("took the script out of a shell command".into()));
            script = repair::whole(inner);
        }
        let is_code = segment.fenced || inner.is_some();
        let script = match script {
            Some(script) => script,
            None => repaired(inner.as_ref().unwrap_or(&segment.text), is_code, &mut edits)?,
        };
        let script = without_output(script, is_code, &mut edits);
        let has_call = |statement: &&Span| {
            let next = script.calls.partition_point(|site| site.span.end <= statement.start);
            script.calls.get(next).is_some_and(|site| site.span.end <= statement.end)
        };
        let calls = script.statements.iter().filter(has_call).count();
        let is_enough = match is_code {
            true => !script.references.is_empty() || !script.bound.is_empty(),
            false => {
                uses::framework(&script).is_some() || calls > 1 || (calls == 1 && segment.section.contains("reproduc"))
            }
        };
        let unexplained = imports::free_names(&script).filter(|name| imports::conventional(&script, name).is_none());
        is_enough.then_some(Self { segment, needs: unexplained.map(str::to_owned).collect(), script, edits })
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

/// With the imports that it needed.
fn joined(blocks: &[Block], chosen: &BTreeSet<usize>) -> (Script, Vec<String>) {
    let script = match Vec::from_iter(chosen)[..] {
        [only] => blocks[*only].script.clone(),
        _ => Script::parse(&chosen.iter().map(|at| blocks[*at].script.source.as_str()).collect::<String>()),
    };
    let missing = imports::missing(&script);
    (if missing.is_empty() { script } else { Script::parse(&script.after(&missing.join("\n"))) }, missing)
}

/// The statements in `text` that parse. A line that is dropped counts as lost if it could be one of them.
fn repaired(text: &str, is_code: bool, edits: &mut Vec<Edit>) -> Option<Script> {
    let repaired = repair::statements(text);
    let bound: BTreeSet<&str> = repaired.statements.iter().flat_map(|it| &it.bound).map(String::as_str).collect();
    let is_known = |name: &&str| bound.contains(name);
    let is_idle = |it: &Script| it.is_inert && (it.references.is_empty() || !it.used().iter().all(is_known));
    let kept: Vec<&str> = repaired.statements.iter().filter(|it| !is_idle(it)).map(|it| &*it.source).collect();
    let is_lost = |line: &&String| {
        let statement = pattern!(
            r"^(@\w|(def|class|with|for|while|if|elif)\b.*[:(,]\s*(#|$)|(import|from \S+ import) |[\w.,\[\]: ]{1,60}?\W{0,3}=[^=])"
        );
        let is_used = |found: regex::Captures| is_known(&&found[1]) || ["torch", "tf"].contains(&&found[1]);
        // In prose, only the start of a line can be code.
        let uses =
            if is_code { pattern!(r"(\w+)(?:[(\[]|\.\w|[,)] ?\w*\))") } else { pattern!(r"^(\w+)(?:\.\w+)*[(\[]") };
        let is_output = pattern!(
            r"^(tf\.Tensor|torch\.(Size|return_types)|[\w.]*(Error|Warning|Exception): |File |TRACE |[\w ]+: )"
        )
        .is_match(line);
        (statement.is_match(line) && (is_code || !pattern!(r"^(\w+ ){3}|^@").is_match(line)))
            || (!is_output && uses.captures_iter(line).any(is_used))
    };
    let (lost, idle): (Vec<&String>, Vec<&String>) = repaired.dropped.iter().partition(is_lost);
    edits.extend(repaired.edits.iter().cloned());
    edits.extend(
        lost.iter().take(MOST_LISTED).map(|line| Edit::Loss(format!("dropped `{line:.80}`, which does not parse"))),
    );
    let others = idle.len() + lost.len().saturating_sub(MOST_LISTED);
    edits.extend(
        (others > 0 && is_code).then(|| Edit::Harmless(format!("dropped the lines that are no Python ({others})"))),
    );
    (!kept.is_empty()).then(|| Script::parse(&(kept.join("\n") + "\n")))
}

/// Pasted output and prose can parse. They give themselves away by a name that nothing defines.
fn without_output(script: Script, is_code: bool, edits: &mut Vec<Edit>) -> Script {
    let is_unknown = |name: &str| {
        !script.bound.contains(name) && !is_builtin(name) && imports::conventional(&script, name).is_none()
    };
    let is_output = |statement: &&Span| {
        let first = script.references.partition_point(|(span, _)| span.start < statement.start);
        let names = script.references[first..].iter().take_while(|(span, _)| span.end <= statement.end);
        let (text, names): (_, Vec<&str>) = (script.text(statement), names.map(|(_, name)| root(name)).collect());
        let is_printed = pattern!(
            r"^(tensor|array|tf\.Tensor|torch\.return_types\.\w+|TensorShape|Tensor|Segmentation|Aborted|Killed)\s*\(|^[\w.]+(: [^=]*)?$"
        );
        let is_expression =
            script.expression_statements.binary_search_by_key(&statement.start, |span| span.start).is_ok();
        let is_prose = !is_code
            && is_expression
            && !names.iter().any(|name| *name == "print" || !is_unknown(name) && !is_builtin(name));
        is_prose || (is_printed.is_match(text) && names.iter().any(|name| is_unknown(name)))
    };
    let has_star = script.imports.iter().any(|import| import.binding == "*");
    let output: Vec<&Span> = script.statements.iter().filter(|_| !(has_star && is_code)).filter(is_output).collect();
    if output.is_empty() {
        return script;
    }
    let listed = output.iter().filter(|_| is_code).take(MOST_LISTED);
    edits.extend(listed.map(|span| Edit::Harmless(format!("dropped `{:.80}`, which is output", script.text(span)))));
    let with_line_end = |span: &Span| span.start..span.end + usize::from(script.source[span.end..].starts_with('\n'));
    Script::parse(&script.edited(output.into_iter().map(|span| (with_line_end(span), String::new())).collect()))
}
