//! Calls the tests that a script defines and leaves to a test runner.

use crate::model::Edit;
use crate::pattern;
use crate::syntax::{Definition, Script};

/// A project above the script's folder must not configure the run, and a crash must keep its own stack.
const PYTEST_FLAGS: &str = r#""-qsx", "-c/dev/null", "--rootdir=.", "--confcutdir=.", "-pno:faulthandler""#;

/// The script with its tests called at its end, as pytest or unittest would.
pub(super) fn with_calls(script: Script, edits: &mut Vec<Edit>) -> Script {
    let has_runner =
        |path: &String| pattern!(r"^(unittest|pytest|absl|tensorflow).*\.main$|\.run_tests$").is_match(path);
    let used = script.used();
    let is_test = |definition: &&Definition| match &definition.methods {
        None => definition.name.starts_with("test"),
        Some(methods) => methods.iter().any(|method| method.name.starts_with("test")),
    };
    // `super(Name, self)` reads a class's name without running it.
    let is_idle =
        |test: &&Definition| !used.contains(&*test.name) || script.source.contains(&format!("super({}", test.name));
    let tests: Vec<&Definition> = script.definitions.iter().filter(is_test).filter(is_idle).collect();
    if tests.is_empty() || script.paths().iter().any(has_runner) {
        return script;
    }
    let calls = match script.imports.iter().any(|import| import.package() == "pytest") {
        true => vec![format!("raise SystemExit(__import__(\"pytest\").main([__file__, {PYTEST_FLAGS}]))")],
        false => tests.iter().flat_map(|test| calls(test)).collect(),
    };
    if calls.is_empty() {
        return script;
    }
    let names: Vec<&str> = tests.iter().map(|test| &*test.name).collect();
    edits.push(Edit::Harmless(format!("called the tests {:.200}", names.join(", "))));
    Script::parse(&format!("{}\nif __name__ == \"__main__\":\n    {}\n", script.source, calls.join("\n    ")))
}

fn calls(test: &Definition) -> Vec<String> {
    let Definition { name, takes, methods } = test;
    let needs_nothing =
        |takes: &str| takes.split(',').all(|param| param.trim().is_empty() || param.contains(['=', '*']));
    match methods {
        None => Vec::from_iter(needs_nothing(takes).then(|| format!("{name}()"))),
        Some(_) if takes.contains("TestCase") => {
            vec![format!("__import__(\"unittest\").defaultTestLoader.loadTestsFromTestCase({name}).debug()")]
        }
        Some(methods) => (methods.iter())
            .filter(|method| name.starts_with("Test") && method.name.starts_with("test") && method.takes == "self")
            .map(|method| format!("{name}().{}()", method.name))
            .collect(),
    }
}
