//! Where in the framework's native code a reproducer dies.

use anyhow::Result;

use crate::lab::Lab;
use crate::lab::protocol::Job;
use crate::model::{Affected, Mode, Symptom, Witness};
use crate::pattern;
use crate::render::python::split_future;

const MOST_FRAMES: usize = 6;

/// The innermost frames that tell one cause from another. It is empty for a symptom that is no
/// death, and where the heap is too damaged to unwind.
pub(crate) fn stack(lab: &Lab, reproducer: &str, symptom: &Symptom, mode: &Mode) -> Result<Vec<String>> {
    if symptom.witness() != Witness::Survival
        || matches!(symptom, Symptom::Hang | Symptom::InternalAssert(_))
        || mode.compiled
    {
        return Ok(Vec::new());
    }
    let (future, script) = split_future(reproducer);
    let job = Job::script(format!("{future}\nimport kinfuzz_worker.stack\nkinfuzz_worker.stack.watch()\n{script}"));
    let run = lab.run(&job, &mode.settings, lab.time_limit(false) / 6)?;
    // An allocator that finds its heap damaged aborts far from the damage.
    if *symptom == Symptom::MemoryFault && run.status == -libc::SIGABRT {
        return Ok(Vec::new());
    }
    let frames = pattern!(r"(?m)^frame ([0-9a-f]+) (.+)$").captures_iter(&run.log);
    let names = frames.filter_map(|frame| lab.function_at(frame[2].as_ref(), u64::from_str_radix(&frame[1], 16).ok()?));
    Ok(telling(names.collect()))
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
