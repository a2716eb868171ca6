//! Runs the pages' Python examples, in one process in the sandbox. `run_examples.py` says how.

use std::fs;

use super::examples::{Block, leave_out};
use super::findings::Findings;
use crate::error::{IoContext, Kind, Result};
use crate::exec::Launcher;
use crate::exec::sandbox::Policy;
use crate::language::Language;
use crate::task::Task;
use crate::{made, text};

const RUNNER: &str = include_str!("run_examples.py");
/// PyTorch reads these before some of its work on the CPU.
const CPU: [&str; 2] = ["/proc/cpuinfo", "/sys/devices/system/cpu"];

/// The line within the example, and the message.
type Fault = Option<(usize, String)>;

pub fn run(
    examples: &[Block],
    launcher: &Launcher,
    python: &dyn Language,
    task: &Task,
    found: &mut Findings,
) -> Result<()> {
    if examples.is_empty() {
        return Ok(());
    }
    let program = match python.installed(task) {
        Err(error) if error.kind == Kind::Unavailable => {
            leave_out(examples, &error.message, found);
            return Ok(());
        }
        other => other?.program,
    };
    // Triton reads a kernel's source from its file.
    let folder = made::temporary_folder(&launcher.config.cache.join("examples"))?;
    let mut words = vec![program.to_string_lossy().into_owned()];
    let texts = examples.iter().map(|block| block.code.as_str());
    for (at, text) in [RUNNER].into_iter().chain(texts).enumerate() {
        let file = folder.path().join(format!("script_{at}.py"));
        fs::write(&file, text).at(&file)?;
        words.push(file.to_string_lossy().into_owned());
    }
    let policy = Policy {
        read: vec![folder.path().to_owned(), CPU[0].into(), CPU[1].into()],
        ..Policy::default()
    };
    let label = format!("running {} Python examples", examples.len());
    let mut command = launcher.command(label, words, policy);
    python.equip_to_run(&mut command, task)?;
    command.timeout = launcher.config.limits.compile_s.0;
    let outcome = launcher.run(&command, task)?;

    let lines = outcome.stdout.lines();
    let mut faults = lines.filter_map(|line| serde_json::from_str::<Fault>(line).ok());
    for (at, block) in examples.iter().enumerate() {
        let Some(fault) = faults.next() else {
            let said = text::clip(outcome.stderr.lines().last().unwrap_or_default(), 300);
            let why = format!("Python {} before its end: {said}", outcome.ending());
            found.add(block.place, "example", [why]);
            leave_out(&examples[at + 1..], "Python had ended", found);
            break;
        };
        found.examples += 1;
        if let Some((line, why)) = fault {
            found.add(block.place.below(line), "example", [why]);
        }
    }
    Ok(())
}
