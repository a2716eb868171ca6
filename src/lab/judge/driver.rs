//! `warpsmith judge FOLDER`: the process that loads a candidate. It runs in the sandbox, under a
//! worker, and only reports; the server gives the verdict.
//!
//! `warpsmith judge-python FOLDER` does the same from beside a Python process, which has the
//! judge's library and all that it calls.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use super::channel::{
    self, Channel, Ending, Event, Measurement, Order, Part, Plan, Purpose, Reporter, Role,
};
use super::harness::{Fault, Harness, Launch};
use super::host::{Offence, Prelude};
use super::impostors::Impostors;
use super::inputs;
use super::link::{self, Link};
use super::rounds::{self, Data};
use super::statistics::{Estimate, FEWEST_ROUNDS, Round};
use super::trial::{Step, Trials};
use crate::error::{Error, IoContext, Result};
use crate::exec::standby::Companion;
use crate::hardware::monitor::Monitor;
use crate::lab::problem::Fill;
use crate::task;

/// For a workload's timing: normally, and while the comparison still hangs in the balance.
const BUDGET: Duration = Duration::from_millis(200);
const UNDECIDED_BUDGET: Duration = Duration::from_millis(500);
const MOST_ROUNDS: usize = 250;
/// A slow kernel gets at least the rounds that put extremes in the corners, and the rest if there
/// is time.
const FEWEST_EXTREMES: usize = 8;
const EXTREMES_BUDGET: Duration = Duration::from_secs(3);

pub fn main(folder: &Path) -> Result<()> {
    let (Order::Judge(plan), reporter) = Channel::receive(folder)? else {
        return Err(Error::internal("only Python can describe a problem"));
    };
    let link = || {
        std::thread::scope(|scope| {
            for part in [&plan.reference, &plan.baseline] {
                if let Part::Library(path) = part {
                    scope.spawn(|| link::preload(path));
                }
            }
            Harness::open(Link::local(&plan.harness)?, plan.cupti.as_deref())
        })
    };
    let ending = judge(&plan, link, folder, &reporter).unwrap_or_else(|stopped| stopped);
    reporter.send(&Event::Ended(ending));
    // What the candidate printed is kept; its destructors and stray threads get no say.
    let _ = std::io::stdout().flush();
    // SAFETY: flushing C's streams and leaving at once touches none of our memory.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(0)
    }
}

pub fn main_beside_python(folder: &Path) -> Result<()> {
    // Without an assignment, the worker has gone.
    let Ok(companion) = Companion::await_assignment() else {
        return Ok(());
    };
    let (order, reporter) = Channel::receive(folder)?;
    let python = Prelude(companion.program.try_clone().at(folder)?);
    let take_lease = || companion.take_lease().map_err(|_| Fault::HostGone);
    let ending = match order {
        Order::Judge(plan) => {
            let open = || {
                for (role, part) in [
                    (Role::Baseline, &plan.baseline),
                    (Role::Candidate, &plan.candidate),
                ] {
                    if let Part::Python(program) = part
                        && program.builds_extensions()
                    {
                        reporter.send(&Event::Entering { role, workload: 0 });
                        python.prebuild(program)?;
                    }
                }
                python.select(take_lease()?)?;
                Harness::open(python.serve(&plan.harness)?, plan.cupti.as_deref())
            };
            judge(&plan, open, folder, &reporter)
        }
        Order::Describe {
            program,
            shapes,
            has_gpu,
        } => {
            let on_a_device = |fault| match fault {
                // Shapes alone do not tell what every operator returns.
                Fault::Python(complaint) if complaint.kind == Offence::Runtime => {
                    python.select(take_lease()?)?;
                    python.describe(&program, &shapes, if has_gpu { "cuda" } else { "cpu" })
                }
                other => Err(other),
            };
            let described = python
                .describe(&program, &shapes, "meta")
                .or_else(on_a_device);
            described.map(Ending::Described).map_err(Ending::Fault)
        }
    };
    match ending.unwrap_or_else(|stopped| stopped) {
        Ending::Fault(Fault::HostGone) => {}
        ending => reporter.send(&Event::Ended(ending)),
    }
    Ok(())
}

fn judge(
    plan: &Plan,
    open: impl FnOnce() -> std::result::Result<Harness, Fault>,
    folder: &Path,
    reporter: &Reporter,
) -> Step<Ending> {
    // Both mostly wait for the driver.
    let (harness, monitor) = std::thread::scope(|scope| {
        let monitor = scope.spawn(Monitor::start);
        (open(), task::join(monitor))
    });
    let harness = harness?;
    let monitor = monitor.and_then(|monitor| monitor.of_card(&harness.card.uuid));
    reporter.send(&Event::Opened {
        uses_cupti: harness.uses_cupti,
        free_share: harness.free_share()?,
        card: harness.card.clone(),
    });

    let mut impostors = Impostors::new(&plan.workloads[0]);
    for (index, workload) in plan.workloads.iter().enumerate() {
        let enter = |role| {
            reporter.send(&Event::Entering {
                role,
                workload: index,
            })
        };
        let load_candidate = || -> Step<Launch> {
            await_delivery(&plan.candidate);
            // Loading runs the candidate's own code.
            enter(Role::Candidate);
            std::fs::write(folder.join(channel::STARTED), "")
                .map_err(|error| Fault::Machine(error.to_string()))?;
            Ok(harness.load_part(&plan.candidate)?)
        };
        enter(Role::Reference);
        harness.allocate(&workload.tensors)?;
        let reference = harness.begin(plan, workload)?;

        if let Purpose::Observation { warm_up } = plan.purpose {
            let mut scalars = workload.scalars.clone();
            let preparer = inputs::preparer(&harness, plan)?;
            inputs::fill(&harness, workload, preparer, Data::Random, &mut scalars)?;
            let candidate = load_candidate()?;
            for marked in [false, true].into_iter().skip(usize::from(!warm_up)) {
                let called = harness.observe(candidate, &scalars, marked);
                harness.debrief(Role::Candidate, candidate, called)?;
            }
            continue;
        }

        // The first workload is made ready while the candidate is still compiling.
        let mut trials =
            Trials::prepare(plan, index, &harness, reference, reporter, &mut impostors)?;
        enter(Role::Baseline);
        let baseline = (Role::Baseline, harness.load_part(&plan.baseline)?);
        trials.run(Data::Random, &[baseline])?;
        let candidate = (Role::Candidate, load_candidate()?);
        check(&mut trials, candidate)?;
        let measured = time(&mut trials, [candidate, baseline], monitor.as_ref())?;
        reporter.send(&Event::Measured(Box::new(measured)));
    }
    Ok(match plan.purpose {
        Purpose::Verdict => Ending::Passed(impostors.survivor(&plan.workloads[0])),
        Purpose::Observation { .. } => Ending::Observed,
    })
}

/// The worker ends the wait if the compile fails, or the GPU is wanted.
fn await_delivery(candidate: &Part) {
    while matches!(candidate, Part::Library(path) if !path.exists()) {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn check(trials: &mut Trials, candidate: (Role, Launch)) -> Step<()> {
    // The second call is the first whose kernels are listed, and the first after any autotuning.
    for data in [Data::Random, Data::Random, Data::Signed, Data::Large] {
        trials.run(data, &[candidate])?;
    }
    for variant in 1..=rounds::VARIANTS {
        trials.run(Data::Variant(variant), &[candidate])?;
    }
    let Some(first) = rounds::first_varied(trials.workload).filter(|_| !trials.minds_ties()) else {
        return Ok(());
    };
    let is_drawn_by_python = matches!(
        trials.workload.tensors[first].fill,
        Some(Fill::Python { .. })
    );
    let if_ours = |kinds: [Data; 2]| kinds.into_iter().filter(move |_| !is_drawn_by_python);
    for data in if_ours([Data::Integers; 2]) {
        trials.run(data, &[candidate])?;
    }
    let since = Instant::now();
    for (done, data) in rounds::extremes(&trials.workload.tensors[first])
        .into_iter()
        .enumerate()
    {
        if done >= FEWEST_EXTREMES && since.elapsed() > EXTREMES_BUDGET {
            break;
        }
        trials.run(data, &[candidate])?;
    }
    // Last, so that a failure here is not one that the others would have explained better.
    for data in if_ours([Data::Shifted, Data::Small]) {
        trials.run(data, &[candidate])?;
    }
    Ok(())
}

fn time(
    trials: &mut Trials,
    [candidate, baseline]: [(Role, Launch); 2],
    monitor: Option<&Monitor>,
) -> Step<Measurement> {
    let (mut rounds, mut clocks, since) = (Vec::new(), None, Instant::now());
    let mut others = None;
    loop {
        let one_way = trials.run(Data::Random, &[candidate, baseline])?;
        let other_way = trials.run(Data::Random, &[baseline, candidate])?;
        rounds.push(Round {
            candidate_us: [one_way[0], other_way[1]],
            baseline_us: [one_way[1], other_way[0]],
        });
        if let Some(monitor) = monitor.filter(|_| rounds.len() % 4 == 1) {
            monitor.sample(&mut clocks);
            others = others.max(monitor.other_processes());
        }
        if rounds.len() < FEWEST_ROUNDS {
            continue;
        }
        let estimate = Estimate::of(&rounds);
        let budget = if estimate.is_undecided() {
            UNDECIDED_BUDGET
        } else {
            BUDGET
        };
        if estimate.is_tight() || since.elapsed() > budget || rounds.len() == MOST_ROUNDS {
            return Ok(trials.measurement(rounds, clocks, others));
        }
    }
}

impl From<Fault> for Ending {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}
