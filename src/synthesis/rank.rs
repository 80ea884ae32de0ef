//! Fits a call's tensors and lists to an API with another number of spatial dimensions.

use crate::model::{Api, Arg, Call, Framework, Value, leaf};
use crate::pattern;

/// The number of spatial dimensions that an API's name states or implies.
pub(crate) fn dimensions(api: &str) -> Option<usize> {
    let name = leaf(api);
    match pattern!(r"([1-3])[dD]").captures(name) {
        Some(stated) => stated[1].parse().ok(),
        // TensorFlow names its 2d operators without the number.
        None => pattern!(r"(?i)pool|conv(olution|_|$)|lrn|batch_?norm|resize")
            .is_match(name)
            .then_some(2)
            .filter(|_| api.contains("raw_ops")),
    }
}

/// `call` with the dimensions that `target` wants, and their number.
pub(super) fn fit(call: &Call, target: &Api, example: Option<&Call>) -> (Call, Option<usize>) {
    let wanted = dimensions(&target.name);
    let by_input = |call: &Call| {
        call.tensors()
            .iter()
            .map(|tensor| tensor.shape.len())
            .max()?
            .checked_sub(2)
            .filter(|rank| (1..=3).contains(rank))
    };
    let is_tensorflow = Framework::of_api(&call.api) == Some(Framework::Tensorflow);
    let (Some(from), Some(to)) = (dimensions(&call.api).or_else(|| by_input(call)), wanted) else {
        return (call.clone(), wanted.or(dimensions(&call.api)).or_else(|| by_input(example?)));
    };
    let mut fitted = call.clone();
    for current in (from..to).chain((to + 1..=from).rev()) {
        fitted = fitted.map_values(|arg| step(arg, current, to > from, is_tensorflow));
    }
    (fitted, wanted)
}

/// Adds or removes one spatial dimension of a value that has `current` of them.
fn step(arg: &Arg, current: usize, grow: bool, channels_last: bool) -> Value {
    fn resized<T: Clone>(items: &[T], at: usize, grow: bool) -> Vec<T> {
        let mut items = items.to_vec();
        if grow {
            items.insert(at, items[at].clone())
        } else {
            drop(items.remove(at))
        }
        items
    }
    // Where a spatial dimension is among `length` of them. The first and last are kept, since a
    // report's odd value is most often there.
    let place = |length: usize| match length.checked_sub(current)? {
        0 => Some(length / 2),
        1 | 2 if !channels_last => Some(length - current + current / 2),
        2 => Some(usize::from(!pattern!(r"filter|kernel").is_match(&arg.name))),
        _ => None,
    };
    match &arg.value {
        Value::Tensor(tensor) if tensor.shape.len() == 1 && tensor.is_integer() && channels_last => {
            match (tensor.elements(8), place(tensor.size() as usize)) {
                (Some(items), Some(at)) if items.len() == current + 2 => {
                    let items = resized(&items, at, grow);
                    tensor.reshaped(vec![items.len() as i64]).holding(items).into()
                }
                _ => arg.value.clone(),
            }
        }
        Value::Text(format) if arg.name == "data_format" && format.starts_with('N') => {
            let spatial = &"DHW"[3 - if grow { current + 1 } else { current - 1 }..];
            Value::Text(if format.ends_with('C') { format!("N{spatial}C") } else { format!("NC{spatial}") })
        }
        value => match value.items() {
            Some(items) if value.tensors().is_empty() => match place(items.len()) {
                Some(at) => value.with_items(resized(items, at, grow)),
                None => value.clone(),
            },
            _ => {
                value.map_tensors(&|tensor| match place(tensor.shape.len()).filter(|_| tensor.shape.len() > current) {
                    Some(at) => tensor.reshaped(resized(&tensor.shape, at, grow)),
                    None => tensor.clone(),
                })
            }
        },
    }
}
