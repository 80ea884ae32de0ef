//! One shared library's symbol table and machine code.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use memmap2::Mmap;
use object::{Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind};

pub(super) struct Library {
    pub path: PathBuf,
    bytes: Mmap,
    /// Sorted by address, with one name for each.
    functions: Vec<Symbol>,
    /// The name that each slot of the global offset table is bound to.
    imports: HashMap<u64, Range<usize>>,
    /// Each segment's address and its place in the file.
    segments: Vec<(u64, Range<usize>)>,
}

struct Symbol {
    address: u64,
    size: u64,
    /// Where in the file its name is.
    name: Range<usize>,
}

impl Library {
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        // SAFETY: an installed library is not rewritten in place while it is in use.
        let bytes = unsafe { Mmap::map(&File::open(&path)?) }?;
        let file = object::File::parse(&*bytes).with_context(|| format!("cannot read {}", path.display()))?;
        let place = |name: &[u8]| {
            let start = (name.as_ptr() as usize).checked_sub(bytes.as_ptr() as usize)?;
            (start < bytes.len()).then_some(start..start + name.len())
        };
        let defined = file
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition() && symbol.size() > 0);
        let symbol = |symbol: object::Symbol| {
            Some(Symbol { address: symbol.address(), size: symbol.size(), name: place(symbol.name_bytes().ok()?)? })
        };
        let mut functions: Vec<Symbol> = defined.filter_map(symbol).collect();
        functions.sort_by_key(|function| function.address);
        functions.dedup_by_key(|function| function.address);

        let import = |(slot, relocation): (u64, object::Relocation)| match relocation.target() {
            RelocationTarget::Symbol(index) => {
                Some((slot, place(file.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name_bytes().ok()?)?))
            }
            _ => None,
        };
        let imports = file.dynamic_relocations().into_iter().flatten().filter_map(import).collect();
        let segment = |segment: object::Segment| {
            let (start, length) = segment.file_range();
            (segment.address(), start as usize..(start + length) as usize)
        };
        let segments = file.segments().map(segment).collect();
        Ok(Self { path, bytes, functions, imports, segments })
    }

    /// Enough to name an address, in half the memory.
    pub(crate) fn without_imports(mut self) -> Self {
        self.functions.shrink_to_fit();
        Self { imports: HashMap::new(), ..self }
    }

    fn text(&self, place: &Range<usize>) -> &str {
        std::str::from_utf8(&self.bytes[place.clone()]).unwrap_or("")
    }

    /// The bytes from `address` to the end of its segment.
    fn code(&self, address: u64) -> &[u8] {
        let from = |(start, place): &(u64, Range<usize>)| {
            let rest = self.bytes.get(place.clone())?.get(usize::try_from(address.checked_sub(*start)?).ok()?..)?;
            (!rest.is_empty()).then_some(rest)
        };
        self.segments.iter().find_map(from).unwrap_or_default()
    }

    fn function_at(&self, address: u64) -> Option<&Symbol> {
        self.functions.binary_search_by_key(&address, |function| function.address).ok().map(|at| &self.functions[at])
    }

    pub(crate) fn symbol_at(&self, address: u64) -> Option<&str> {
        self.function_at(address).map(|function| self.text(&function.name))
    }

    /// The symbol of the function whose code holds `address`.
    pub(crate) fn symbol_around(&self, address: u64) -> Option<&str> {
        let before = self.functions.partition_point(|function| function.address <= address);
        let function = self.functions[..before].last().filter(|function| address - function.address < function.size)?;
        Some(self.text(&function.name))
    }

    /// The address and first byte of each function whose symbol is `wanted`.
    pub(crate) fn entries(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = (u64, u8)> {
        let chosen = self.functions.iter().filter(move |function| wanted(self.text(&function.name)));
        chosen.filter_map(|function| Some((function.address, *self.code(function.address).first()?)))
    }

    fn instructions(&self, address: u64, size: u64) -> impl Iterator<Item = Instruction> {
        let code = self.code(address);
        Decoder::with_ip(64, &code[..code.len().min(size as usize)], address, DecoderOptions::NONE).into_iter()
    }

    /// The symbols that the function at `address` calls or jumps to.
    pub(crate) fn callees(&self, address: u64) -> BTreeSet<&str> {
        const STUB_BYTES: u64 = 16;
        let imported = |instruction: Instruction| {
            let slot = instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())?;
            self.imports.get(&slot).map(|name| self.text(name))
        };
        let body = address..address + self.function_at(address).map_or(0, |function| function.size);
        let callee = |instruction: Instruction| match (instruction.flow_control(), instruction.near_branch_target()) {
            (FlowControl::IndirectCall | FlowControl::IndirectBranch, _) => imported(instruction),
            (FlowControl::Call | FlowControl::UnconditionalBranch, target) if !body.contains(&target) => {
                // A target with no symbol is a stub of the procedure linkage table.
                self.symbol_at(target).or_else(|| self.instructions(target, STUB_BYTES).take(2).find_map(imported))
            }
            _ => None,
        };
        self.instructions(address, body.end - address)
            .filter_map(callee)
            .filter(|symbol| !symbol.contains(".cold"))
            .collect()
    }
}
