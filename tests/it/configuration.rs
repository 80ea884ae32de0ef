//! A file in the current folder may be a stranger's.

use std::net::TcpListener;

use crate::support::{Desk, Done};

#[test]
fn a_file_that_was_not_named_can_neither_take_the_token_nor_run_code() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let api_url = format!("github: {{api_url: 'http://{}'}}", listener.local_addr().unwrap());
    let desk = Desk::new();
    let extract = |options: &str| {
        let line = format!("extract https://github.com/a/b/issues/1{options}");
        Done::of(desk.command(&line).env("GITHUB_TOKEN", "secret")).exits(2)
    };
    desk.write("kinfuzz.yaml", &api_url);
    extract("").complains("`github.api_url` is obeyed only in a file that you name");
    extract(" --config kinfuzz.yaml").complains("not on the server");
    assert!(listener.accept().is_err());

    let watch = |key: &str| format!("watch: [{{repository: a/torch, {key}}}]");
    for (text, key) in [
        ("sandbox: {readable: [/]}".to_owned(), "sandbox.readable"),
        ("hunt: {settings: {LD_PRELOAD: ./a.so}}".to_owned(), "hunt.settings"),
        ("serve: {listen: '0.0.0.0:1'}".to_owned(), "serve.listen"),
        (watch("python: ./run"), "watch.python"),
        (watch("on: torch-1-py3-none-any.whl"), "watch.on"),
        (watch("on: 'torch @ file:///a'"), "watch.on"),
        (watch("nightly: my-tensorflow"), "watch.nightly"),
    ] {
        desk.write("kinfuzz.yaml", text).hold(&[]).run("export --public").exits(2).complains(key);
        desk.run("export --public --config kinfuzz.yaml").exits(0);
    }
    desk.write("kinfuzz.yaml", watch("on: 'tensorflow[and-cuda]>=2.13,<3', nightly: tf-nightly-cpu"))
        .run("export --public")
        .exits(0);
}

#[test]
fn a_link_that_leads_nowhere_is_an_error_and_a_linked_folder_is_read_once() {
    let desk = Desk::new();
    let link = |to: &str, name: &str| std::os::unix::fs::symlink(desk.path(to), desk.path(name)).unwrap();
    desk.write("in/a.py", "import torch\ntorch.ones(1)").write("other/b.py", "import torch\ntorch.ones(2)");
    [("other", "in/one"), ("other", "in/two"), ("in", "other/back")].into_iter().for_each(|(to, name)| link(to, name));
    assert_eq!(desk.run("extract in --json").exits(0).rows().len(), 2);
    link("gone", "in/c.md");
    assert_eq!(desk.run("extract in --json").exits(2).complains("c.md: No such file").rows().len(), 2);
    link("gone", "kinfuzz.yaml");
    desk.run("hunt other --on torch").exits(2).complains("kinfuzz.yaml: No such file");
}
