//! What the machine code shows without a run. Every count here is of instructions in the listing,
//! however often each would run.

use indexmap::IndexMap;

use super::causes::{self, short};
use super::diagnosis::{Diagnosis, Finding, Kernel, MOST_FINDINGS, Mix};
use crate::error::{Error, Result};
use crate::instruments::SourceLine;
use crate::language::KernelResources;
use crate::profile::collect::{self, Built, Collector, Function, Instruction, KernelFilter};
use crate::routing::Target;
use crate::text::{self, word};

/// A problem with this many operations for each byte of 16-bit or narrower inputs is a matrix product.
const PRODUCT_INTENSITY: f64 = 16.0;

/// Adds each kernel's mix and findings to the diagnosis, and returns the kernels, the largest first.
pub fn analyze(
    collector: &Collector,
    built: &Built,
    filter: &KernelFilter,
    card: &Target,
    diagnosis: &mut Diagnosis,
) -> Result<Vec<Function>> {
    let mut functions = collect::disassemble(collector, built)?;
    let mut all = functions.iter().flat_map(|function| &function.code);
    let uses_tensor_cores = all.any(|placed| placed.instruction.is_tensor());
    if let Some(part) = filter
        .part()
        .filter(|_| !functions.iter().any(|f| filter.matches(&f.symbol)))
    {
        return Err(Error::unknown(
            "kernel",
            part,
            functions.iter().map(|f| short(&f.name)),
        ));
    }
    functions.retain(|function| filter.matches(&function.symbol));
    functions.sort_by_key(|function| std::cmp::Reverse(function.code.len()));
    if functions.is_empty() {
        diagnosis.notes.push("The build has no kernel of its own: a template must be instantiated, and a library's kernels are not listed.".to_owned());
    }

    if !uses_tensor_cores && is_narrow_product(built) {
        diagnosis.findings.extend(scalar_product(card, &functions)?);
    }
    for function in &functions {
        let resources =
            (built.build.kernels.iter()).find(|kernel| kernel.symbol == function.symbol);
        let mix = Mix::of(function, resources);
        if let Some(mut finding) = resources
            .filter(|_| mix.local_accesses > 0)
            .map(|own| local_memory(card, own))
            .transpose()?
            .flatten()
        {
            finding.evidence.push(format!(
                "LDL and STL = {} of {} instructions",
                mix.local_accesses, mix.instructions
            ));
            finding.lines = commonest_lines(function, Instruction::is_local);
            diagnosis.findings.push(finding);
        }
        diagnosis.kernels.push(Kernel::Static(mix));
    }
    diagnosis.findings.truncate(MOST_FINDINGS);
    Ok(functions)
}

/// The findings that need no disassembler.
pub fn from_compiler(
    built: &Built,
    filter: &KernelFilter,
    card: &Target,
    diagnosis: &mut Diagnosis,
) -> Result<()> {
    for kernel in (built.build.kernels.iter()).filter(|kernel| filter.matches(&kernel.symbol)) {
        diagnosis.findings.extend(local_memory(card, kernel)?);
    }
    diagnosis.findings.truncate(MOST_FINDINGS);
    Ok(())
}

/// Adds the page of the listing that starts at an instruction. The first page shares the reply with
/// the analysis.
pub fn list(
    functions: &[Function],
    offset: usize,
    budget: usize,
    diagnosis: &mut Diagnosis,
) -> Result<()> {
    let total: usize = functions.iter().map(|function| function.code.len()).sum();
    if offset > 0 && offset >= total {
        return Err(Error::bad_input(format!(
            "`offset` is {offset}, and the listing has {total} instructions"
        )));
    }
    let room = if offset == 0 {
        budget / 4
    } else {
        budget * 3 / 4
    };
    let all = functions
        .iter()
        .flat_map(|function| function.code.iter().map(move |placed| (function, placed)));
    let (mut page, mut last_symbol, mut last_line) = (String::new(), None, None);
    for (at, (function, placed)) in all.enumerate().skip(offset) {
        let mut entry = String::new();
        if last_symbol.replace(&function.symbol) != Some(&function.symbol) {
            entry += &format!("{}:\n", text::clip(&function.name, 160));
        }
        if let Some(line) = placed
            .line
            .as_ref()
            .filter(|line| last_line.replace(*line) != Some(line))
        {
            entry += &format!("// {line}\n");
        }
        entry.extend(placed.label.iter().map(|label| format!("{label}:\n")));
        entry += &format!("{} {}\n", placed.address, placed.instruction.0);
        if at > offset && page.len() + entry.len() > room {
            diagnosis.next_offset = Some(at);
            break;
        }
        page += &entry;
    }
    diagnosis.listing = Some(page);
    diagnosis.offset = offset;
    Ok(())
}

pub fn local_title(resources: &KernelResources) -> &'static str {
    match resources.spill_bytes {
        0 => "An array spills from registers to local memory (a run-time index)",
        _ => "Register spills to local memory",
    }
}

pub fn local_evidence(resources: &KernelResources) -> String {
    format!(
        "ptxas: {} registers, {} bytes of spill stores, {} bytes of stack frame",
        resources.registers, resources.spill_store_bytes, resources.stack_bytes
    )
}

impl Mix {
    fn of(function: &Function, resources: Option<&KernelResources>) -> Self {
        let all = || function.code.iter().map(|placed| &placed.instruction);
        let access = |instruction: &Instruction| match instruction.access() {
            Some((space, access)) => Some(format!(
                "{} {} {}-bit",
                word(space),
                word(access),
                8 * instruction.width()
            )),
            None => instruction
                .is_bulk_copy()
                .then(|| "bulk copy (TMA)".to_owned()),
        };
        Self {
            name: function.name.clone(),
            instructions: function.code.len(),
            opcodes: tally(all().map(|instruction| instruction.opcode().to_owned())),
            accesses: tally(all().filter_map(access)),
            tensor_instructions: tally(
                all()
                    .filter(|i| i.is_tensor())
                    .map(|i| i.mnemonic().to_owned()),
            ),
            local_accesses: all().filter(|instruction| instruction.is_local()).count(),
            registers: resources.map(|kernel| kernel.registers),
            spill_bytes: resources.map(|kernel| kernel.spill_bytes),
            stack_bytes: resources.map(|kernel| kernel.stack_bytes),
        }
    }
}

/// A frame is held to the tree's threshold for spills, under which `sinf` and `printf` keep theirs.
fn local_memory(card: &Target, resources: &KernelResources) -> Result<Option<Finding>> {
    let bytes = resources.spill_store_bytes.max(resources.stack_bytes);
    let facts = [("spill_bytes".to_owned(), bytes.into())]
        .into_iter()
        .collect();
    let decision = causes::decide(card, "slow", &facts)?
        .filter(|decision| decision.strategy == "register-spills");
    let why = format!("each thread keeps {} bytes there", resources.stack_bytes);
    Ok(decision.map(|decision| Finding {
        evidence: vec![local_evidence(resources)],
        ..Finding::new(
            &decision,
            local_title(resources),
            Some(&resources.name),
            &why,
        )
    }))
}

fn is_narrow_product(built: &Built) -> bool {
    built.target.workloads().iter().any(|workload| {
        workload.contracted_length > 1.0
            && workload.flops > Some(PRODUCT_INTENSITY * workload.bytes)
            && workload
                .tensors()
                .next()
                .is_some_and(|tensor| tensor.dtype.bits() <= 16)
    })
}

fn scalar_product(card: &Target, functions: &[Function]) -> Result<Option<Finding>> {
    let multiplies = |function: &Function| {
        (function.code.iter())
            .filter(|placed| placed.instruction.is_scalar_multiply())
            .count()
    };
    let Some(function) = functions
        .iter()
        .max_by_key(|f| multiplies(f))
        .filter(|f| multiplies(f) > 0)
    else {
        return Ok(None);
    };
    let why =
        "the problem is a matrix product of narrow types, and the build has no MMA instruction";
    Ok(Some(Finding {
        evidence: vec![format!(
            "scalar multiply-adds = {} of {} instructions, MMA = 0",
            multiplies(function),
            function.code.len()
        )],
        lines: commonest_lines(function, Instruction::is_scalar_multiply),
        ..Finding::for_symptom(
            card,
            "no-tensor-cores",
            "No tensor cores",
            Some(&function.name),
            why,
        )?
    }))
}

fn commonest_lines(function: &Function, kind: fn(&Instruction) -> bool) -> Vec<SourceLine> {
    let code = function
        .code
        .iter()
        .filter(|placed| kind(&placed.instruction));
    tally(code.filter_map(|placed| placed.line.clone()))
        .into_keys()
        .take(3)
        .collect()
}

fn tally<K: std::hash::Hash + Eq>(keys: impl Iterator<Item = K>) -> IndexMap<K, usize> {
    let mut counts = IndexMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts.sort_by(|_, a: &usize, _, b| b.cmp(a));
    counts
}
