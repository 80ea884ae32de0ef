//! Where in the framework's native code a reproducer dies.

use anyhow::Result;

use crate::lab::Lab;
use crate::lab::protocol::Job;
use crate::model::{Affected, Mode, Symptom, Witness};
use crate::pattern;
use crate::render::split_future;

const MOST_FRAMES: usize = 6;

#[derive(Default)]
pub(crate) struct Stack {
    /// The framework's innermost frames, which tell one cause from another.
    pub frames: Vec<String>,
    /// The library that the process died in, where that is not the framework, one that it loads, or a kernel that it made.
    pub foreign: Option<String>,
}

/// It is empty for a symptom that is no death, and where the heap is too damaged to unwind.
pub(crate) fn stack(lab: &Lab, reproducer: &str, symptom: &Symptom, mode: &Mode) -> Result<Stack> {
    if symptom.witness() != Witness::Survival || matches!(symptom, Symptom::Hang | Symptom::InternalAssert(_)) {
        return Ok(Stack::default());
    }
    let (future, script) = split_future(reproducer);
    let job = Job::script(format!("{future}\nimport kinfuzz_worker.stack\nkinfuzz_worker.stack.watch()\n{script}"));
    let settings = if mode.compiled { lab.for_compiling(&mode.settings) } else { mode.settings.clone() };
    let run = lab.run(&job, &settings, lab.time_limit(mode.compiled) / 6)?;
    // An allocator that finds its heap damaged aborts far from the damage.
    if *symptom == Symptom::MemoryFault && run.status == -libc::SIGABRT {
        return Ok(Stack::default());
    }
    let frames: Vec<[&str; 3]> = pattern!(r"(?m)^frame ([0-9a-f]+) (\S+) (.+)$")
        .captures_iter(&run.log)
        .map(|frame| frame.extract().1)
        .collect();
    let name = |[address, symbol, library]: &[&str; 3]| match is_generated(library) {
        true => Some(format!("compiled {}", symbol.replace('?', "code"))),
        false => lab.function_at(library.as_ref(), u64::from_str_radix(address, 16).ok()?),
    };
    Ok(Stack { frames: telling(frames.iter().filter_map(name).collect()), foreign: foreign(&frames) })
}

/// Inductor writes its kernels into the job's own folder.
fn is_generated(library: &str) -> bool {
    pattern!(r"/c[a-z0-9]{51}[\w.]*\.so$").is_match(library)
}

fn foreign(frames: &[[&str; 3]]) -> Option<String> {
    let is_system = |library: &str| pattern!(r"/(ld-|lib(c|m|pthread|gcc_s|stdc\+\+|ffi)[-.])[^/]*$").is_match(library);
    let is_python = |library: &str| pattern!(r"(^|/)(lib)?python[\d.]*(\.so[\d.]*)?$").is_match(library);
    // The frames above the signal's return in libc are our handler's.
    let mut below =
        frames.iter().skip_while(|[.., library]| !library.contains("/libc.") && !library.contains("/libc-"));
    // The framework may die inside one of Python's C functions, but not in its bytecode.
    let is_telling = |[_, symbol, library]: &&[&str; 3]| match is_python(library) {
        true => symbol.starts_with("_PyEval_EvalFrame"),
        false => !is_system(library),
    };
    match below.find(is_telling)? {
        [.., library] if is_python(library) => Some("Python itself".to_owned()),
        [.., library] if library.contains("/lib-dynload/") => {
            Some(library.rsplit('/').next()?.split('.').next()?.trim_matches('_').to_owned())
        }
        [.., library] => {
            pattern!(r"/(numpy|scipy|pandas|PIL|cv2)(\.libs)?/").captures(library).map(|found| found[1].to_owned())
        }
    }
}

fn telling(mut names: Vec<String>) -> Vec<String> {
    // An argument that cannot become a tensor is one fault, whichever API it was passed to.
    if let Some(conversion) = names.iter().position(|name| name.ends_with("::ConvertToEagerTensor")) {
        return names[..=conversion].rchunks(Affected::CRASH_SITE_FRAMES).next().unwrap_or_default().to_vec();
    }
    let is_plumbing = pattern!(
        r"^(c10|std|absl|tsl|pybind11|Eigen|torch::autograd::(VariableType|THP)|torch::ADInplaceOrView|at::(_ops|wrapper|TensorIteratorBase|internal))|Eager|Logging|LogMessage|ThreadPoolDevice|KernelAndDevice|ExecuteNode|TFE_|CustomDeviceOpHandler|SingleThreadedExec|FunctionLibraryRuntime|^$"
    );
    names.retain(|name| !is_plumbing.is_match(name));
    names.dedup();
    names.truncate(MOST_FRAMES);
    names
}
