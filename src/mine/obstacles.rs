//! What a script needs that the sandbox will not give it: packages, files and the network.

use super::{Abilities, Obstacle, imports};
use crate::model::{Edit, SkipReason, leaf};
use crate::pattern;
use crate::syntax::{CallSite, Script, is_standard_module, root};

/// Installed with every release.
const COMPANIONS: [&str; 12] = [
    "torch",
    "torchgen",
    "functorch",
    "tensorflow",
    "keras",
    "numpy",
    "scipy",
    "absl",
    "pytest",
    "sympy",
    "mpmath",
    "typing_extensions",
];

/// A script with more is left to fail when it runs.
const MOST_EXTRAS: usize = 50;

/// Removes the missing packages that only decorate the script: unused imports, and plotting.
pub(super) fn without_extras(
    script: &Script,
    abilities: &Abilities,
    listed: &mut Vec<Edit>,
) -> Result<Script, Obstacle> {
    let present =
        |name: &str| is_standard_module(name) || COMPANIONS.contains(&name) || abilities.packages.contains(name);
    let mut edits = Vec::new();
    for import in script.imports.iter().filter(|import| !present(import.package())).take(MOST_EXTRAS) {
        listed.push(Edit::Harmless(format!("left out the package {:.80}, which is not installed", import.package())));
        let missing = || (SkipReason::MissingPackage, import.package().to_owned());
        if import.binding == "*" && imports::free_names(script).next().is_some() {
            return Err(missing());
        }
        for (span, _) in script.references.iter().filter(|(_, name)| root(name) == import.binding) {
            let is_display = ["matplotlib", "seaborn", "IPython"].contains(&import.package());
            let statement = script.expression_statements.iter().find(|statement| {
                let line = script.text(statement);
                statement.contains(&span.start)
                    && (is_display || (line.starts_with("print") && line.contains("version")))
            });
            edits.push((statement.ok_or_else(missing)?.clone(), "pass".to_owned()));
        }
        let together =
            script.imports.iter().filter(|other| other.statement == import.statement && present(other.package()));
        let kept: Vec<String> = together.map(|other| format!("import {} as {}", other.path, other.binding)).collect();
        edits.push((import.statement.clone(), if kept.is_empty() { "pass".to_owned() } else { kept.join("; ") }));
    }
    if edits.is_empty() {
        return Ok(script.clone());
    }
    for (span, replacement) in &mut edits {
        let is_own_line = script.source[span.end..].starts_with('\n')
            && (span.start == 0 || script.source[..span.start].ends_with('\n'));
        if is_own_line && replacement == "pass" {
            (span.end, *replacement) = (span.end + 1, String::new());
        }
    }
    Ok(Script::parse(&script.edited(edits)))
}

pub(super) fn check(script: &Script) -> Result<(), Obstacle> {
    let resolver = script.resolver();
    let mut has_written = false;
    for site in &script.calls {
        let callee = script.text(&site.callee);
        let path = resolver.resolve(callee).unwrap_or_else(|| callee.to_owned());
        let arguments = &script.source[site.callee.end..site.span.end];
        if downloads(&path, arguments) {
            return Err((SkipReason::NeedsNetwork, format!("{path:.80}")));
        }
        let writes = pattern!(r"(?i)save|write|dump|export|tofile|makedirs|mkd|checkpoint").is_match(leaf(&path));
        has_written |= writes || (leaf(&path) == "open" && pattern!(r#"["'][wax]b?\+?["']"#).is_match(arguments));
        if !has_written && reads_file(&path, site, arguments) {
            return Err((SkipReason::MissingFile, format!("{:.80}", script.text(&site.span))));
        }
    }
    if !script.imports.iter().any(|import| import.binding == "*") {
        // A name inside a function may never be reached; running tells.
        let free: std::collections::BTreeSet<&str> = imports::free_names(script).collect();
        let at_top_level = |start: usize| {
            !script.source[script.source[..start].rfind('\n').map_or(0, |at| at + 1)..].starts_with([' ', '\t'])
        };
        let undefined =
            script.references.iter().find(|(span, name)| free.contains(&root(name)) && at_top_level(span.start));
        if let Some((_, name)) = undefined {
            return Err((SkipReason::IncompleteCode, format!("`{}` is never defined", root(name))));
        }
    }
    match script.error_line {
        Some(line) => Err((SkipReason::IncompleteCode, format!("line {} is not Python", line + 1))),
        None => Ok(()),
    }
}

fn downloads(path: &str, arguments: &str) -> bool {
    pattern!(r"^(urllib\.request|http\.client)\.|\.hub\.|datasets\.\w+\.load_data$|\.(get_file|from_pretrained|init_process_group|init_rpc)$").is_match(path)
        || pattern!(r#"^\(\s*["'](https?|gs|s3)://|(pretrained|download)\s*=\s*True|weights\s*=\s*["']imagenet"#).is_match(arguments)
        || (pattern!(r"\.applications\.(\w+\.)?[A-Z]\w+$").is_match(path) && !arguments.contains("None"))
}

fn reads_file(path: &str, site: &CallSite, arguments: &str) -> bool {
    let reader = pattern!(
        r"(^|\.)(open|load|loadtxt|load_model|load_weights|load_img|read_file|read_csv|imread|from_saved_model|TFRecordDataset|\w+_from_directory)$"
    );
    let is_system = pattern!(r#"^\(\s*f?["']/(proc|sys|dev)/"#).is_match(arguments);
    (reader.is_match(path) && !site.args.is_empty() && !is_system && !arguments.contains("BytesIO"))
        || arguments.starts_with("(model_path")
}
