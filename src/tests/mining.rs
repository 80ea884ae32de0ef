//! What mining does to valid Python, and to input that is made to stall it.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use super::run_python;
use crate::mine::{Abilities, extract, input};
use crate::model::{Case, Edit, Mined, Report, SkipReason};

const SIMPLE: [&str; 27] = [
    "x <<= 3",
    "[torch.neg(y) for y in (x, x)]",
    "-x",
    "x",
    "(lambda: x)()",
    "del x; x = torch.ones(1)",
    "a, *b = x, x, x",
    "y: int",
    "(y := x)",
    "print('<!--', '&lt;', '<details>', '<pre>')",
    "print('-->', \"</pre>\")  # <!-- it's",
    "s = '− “ ” \u{a0} \u{200b}'",
    "s = \"\"\"\n>>> f(1)\n```python\n### Versions\n``````\n!ls\nTraceback (most recent call last):\npass\n\"\"\"",
    "s = f'{x!r:>{3}} {{'",
    "y = (x +\nx)",
    "y = [  # (\n  1,\n\n2]",
    "y = x \\\n+ x",
    "assert x is not None, 'Segmentation fault'",
    "pass",
    "...",
    "'text'",
    "x @= x",
    "y = 1 if x else 2",
    "{1: x}[1].neg()",
    "not x",
    "größe = x",
    "print(x, end='')",
];
/// `BODY` stands for a block.
const COMPOUND: [&str; 10] = [
    "if x:\nBODY\nelif not x:\nBODY\nelse:\nBODY",
    "for i in range(2):\nBODY",
    "while x:\nBODY",
    "try:\nBODY\nexcept Exception as e:\n    print(e)",
    "try:\nBODY\nfinally:\nBODY",
    "with (torch.no_grad(), torch.no_grad() as g):\nBODY",
    "@ torch.no_grad()\ndef f(p, /, *q, r=1):\nBODY",
    "async def g():\nBODY",
    "class C(object):\nBODY",
    "match x:\n  case [1, *_] | {'k': _}:\nBODY\n  case _:\nBODY",
];

fn statement() -> impl Strategy<Value = String> {
    // A mark for the line breaks that must not be indented.
    let simple = select(&SIMPLE[..]).prop_map(|text| text.replace('\n', "\0"));
    simple.prop_recursive(3, 12, 3, |inner| {
        (select(&COMPOUND[..]), prop::collection::vec(inner, 1..3)).prop_map(|(shape, body)| {
            shape.replace("BODY", &format!("    {}", body.join("\n").replace('\n', "\n    ")))
        })
    })
}

fn mined(body: &str) -> Mined {
    extract(&Report { body: body.to_owned(), ..Report::default() }, &Abilities::default())
}

#[track_caller]
fn case(body: &str) -> Case {
    match mined(body) {
        Mined::Run(case) => case,
        Mined::Skip(skip) => panic!("{skip:?}: {body:.2000}"),
    }
}

fn as_file(code: &str) -> String {
    input::attachment("a.py", code.as_bytes()).unwrap()
}

#[test]
fn any_valid_file_runs_with_the_syntax_tree_that_it_has() {
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() };
    let (mut runner, files) = (TestRunner::new(config), prop::collection::vec(statement(), 1..6));
    let mut pairs = Vec::new();
    for _ in 0..400 {
        let statements = files.new_tree(&mut runner).unwrap().current().join("\n").replace('\0', "\n");
        let file = format!("import torch\nx = torch.ones(1)\n{statements}\ntorch.det(x)\n");
        let case = case(&as_file(&file));
        assert_eq!(case.edits, [], "{file}");
        pairs.push((file, case.code));
    }
    let compare = "import ast, json, sys\nfor file, code in json.load(sys.stdin): assert ast.dump(ast.parse(file)) == ast.dump(ast.parse(code)), file";
    run_python(compare, &serde_json::to_string(&pairs).unwrap());
}

#[test]
fn markup_inside_a_block_is_code() {
    let code = "import torch\nprint('<!--', '&lt;', '<details>', \"```\")\ntorch.det(torch.ones(1))\nprint('-->')\n";
    assert_eq!(case(&format!("<!-- a hint\n```\ntorch.no()\n``` -->\n```python\n{code}```")).code, code);
}

#[test]
fn a_line_that_is_lost_is_listed_and_takes_its_body_with_it() {
    let case = case(
        "```\nimport torch\nx = torch.ones(1)\nwith torch.autocast(<device>):\n    torch.det(x)\nx <<= 1\ntorch.neg(x)\n```",
    );
    assert_eq!(case.code, "import torch\nx = torch.ones(1)\nx <<= 1\ntorch.neg(x)\n");
    assert_eq!(case.edits, [Edit::Loss("dropped `with torch.autocast(<device>):`, which does not parse".into())]);
}

#[test]
fn a_script_comes_out_of_any_shell_command() {
    for command in [
        "$ python3 -c \"import torch; torch.det(torch.ones(1, device='cpu'))\"",
        "python -c '\nimport torch\ntorch.det(torch.ones(1, device=\"cpu\"))\n'",
        "python - <<'EOF'\nimport torch\ntorch.det(torch.ones(1))\nEOF\nSegmentation fault",
        "cat > a.py <<END\nimport torch\ntorch.det(torch.ones(1))\nEND\npython a.py",
    ] {
        let case = case(&format!("```sh\n{command}\n```"));
        assert_eq!(
            (case.api.as_deref(), case.code.starts_with("import torch")),
            (Some("torch.det"), true),
            "{command}"
        );
    }
}

#[test]
fn each_command_gives_its_flags_and_only_a_switch_reaches_the_import() {
    let script = "```python\nimport os, sys, torch\ntorch.det(torch.ones(int(sys.argv[1])))\n```";
    let first = case(&format!(
        "{script}\nRun `python a.py 1`, or `N=2 ATEN_CPU_CAPABILITY=avx2 LD_PRELOAD=x.so python a.py 0 'a b'`."
    ));
    assert!(first.code.starts_with("__import__(\"sys\").argv[1:] = [\"1\"]\n"));
    let [second] = &first.others[..] else { panic!("{first:?}") };
    assert!(
        second.code.starts_with(
            "__import__(\"os\").environ[\"N\"] = \"2\"\n__import__(\"sys\").argv[1:] = [\"0\", \"a b\"]\n"
        )
    );
    assert_eq!(Vec::from_iter(second.settings.keys()), ["ATEN_CPU_CAPABILITY"]);
    assert!(second.edits.contains(&Edit::Loss("ran without the report's `LD_PRELOAD=x.so`".into())));
}

#[test]
fn a_report_about_another_platform_runs_with_a_loss() {
    let lost = |title: &str, words: &str, processor: &str| {
        let body = format!("```python\nimport torch\ntorch.det(torch.ones(2, 2))\n```\n{words}");
        let report = Report { title: title.into(), body, ..Report::default() };
        let abilities = Abilities { processor: processor.into(), ..Abilities::default() };
        let Mined::Run(case) = extract(&report, &abilities) else { panic!("{title} {words}") };
        case.edits.iter().any(|edit| matches!(edit, Edit::Loss(_)))
    };
    let log = "```\ng++ a.cpp -D CPU_CAPABILITY_AVX512 -shared\n```";
    for (title, words) in [("det is NaN under AVX-512", ""), ("", "Only the avx512 kernel fails."), ("", log)] {
        assert!(lost(title, words, "avx2") && !lost(title, words, "avx2 avx512f"), "{title} {words}");
    }
    for (title, words) in [("[Windows] det crashes", ""), ("det on aarch64", ""), ("", "It is macOS-specific.")] {
        assert!(lost(title, words, "avx2 avx512f"), "{title} {words}");
    }
    for (title, words) in [
        ("torch.signal.windows.hann fails for overlapping windows", ""),
        ("", "I use Windows. Only float16 fails."),
        ("", "It is not specific to macOS. I only tested on Windows."),
        ("", "### Versions\nOS: macOS 15 (arm64), CPU only"),
        ("", &log.replace("AVX512", "AVX2")),
    ] {
        assert!(!lost(title, words, "avx2"), "{title} {words}");
    }
}

/// Each took seconds or gigabytes when work grew with the square. Now each ends long before the deadline, or is refused for its depth.
#[test]
fn large_input_is_read_and_deep_input_is_refused() {
    let (start, end) = ("import torch\nx = torch.ones(1)\n", "torch.det(x)\n");
    let names: String = (0..10_000).map(|at| format!("    a{at}.b\n")).collect();
    for middle in [
        "@a\n".repeat(20_000),
        format!("def f():\n{}    pass\n", "    # c\n".repeat(50_000)),
        format!("def f():\n{names}"),
    ] {
        let answer = mined(&format!("```\n{start}{end}{middle}```"));
        assert!(matches!(&answer, Mined::Run(case) if case.code.contains(end)), "{:.200}", format!("{answer:?}"));
    }
    let tall = format!("{start}torch.det(torch.tensor([\n{}]))\n", "    1,\n".repeat(5000));
    assert!(case(&format!("```\n{tall}it crashes here\n```")).code == tall);
    case(&format!("## {}\n```\n{start}{end}```\n{}", "h".repeat(100_000), "```\n1\n```\n".repeat(10_000)));
    let deep = mined(&as_file(&format!("{start}x.neg(){}\n", ".T".repeat(8000))));
    assert!(matches!(deep, Mined::Skip(skip) if skip.reason == SkipReason::TooComplex));
}

#[test]
fn the_reported_version_is_a_published_one_of_the_reports_framework() {
    use crate::model::Framework::{Tensorflow, Torch};
    let of = |body: &str, framework| {
        crate::mine::reported_version(&Report { body: body.into(), ..Report::default() }, framework)
    };
    assert_eq!(of("PyTorch version: 2.6.0+cu124\nPython version: 3.11.2", Torch).unwrap(), "2.6.0");
    assert_eq!(of("tensorflow 2.13 differs from torch==2.7.1.", Torch).unwrap(), "2.7.1");
    assert_eq!(of("### TensorFlow version\n\ntf 2.21", Tensorflow).unwrap(), "2.21.0");
    assert_eq!(of("PyTorch version: 2.7.0.dev20250218", Torch), None);
    assert_eq!(of("PyTorch version: 2.8.0a0+git1234", Torch), None);
    assert_eq!(of("tf.constant(1.5)", Tensorflow), None);
}

#[test]
fn a_fence_that_is_closed_with_two_backticks_costs_no_line() {
    let body = "```python\nimport torch\nprint(torch.ones(1))\n``\n```".into();
    let Mined::Run(case) = extract(&Report { body, ..Report::default() }, &Abilities::default()) else { panic!() };
    assert_eq!(case.code.trim(), "import torch\nprint(torch.ones(1))");
}
