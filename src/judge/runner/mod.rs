//! `warpsmith judge FOLDER`: the runner. It sits beside the loader in the sandbox, tells it what to
//! call, and reports what came of that. It loads none of the code, and the server gives the verdict.

mod checklist;
mod timing;
mod trials;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use self::checklist::Checklist;
use self::trials::Trials;
use super::compiled;
use super::loader::{Connection, Launch, Library, SEES_ONE_CARD};
use super::protocol::{
    Answered, Channel, Ending, Event, Fault, Loaded, LoaderRequest, Order, Part, Phase, Plan,
    Purpose, Reporter, Role, STARTED, Script, Step, Study,
};
use super::trial::{Expected, Inputs, Random, Stage};
use crate::error::{IoContext, Result};
use crate::exec::worker::Companion;
use crate::hardware::monitor::Monitor;
use crate::problem::Sizes;
use crate::task;

struct Runner<'a> {
    companion: Companion,
    library: Library,
    reporter: Reporter,
    folder: &'a Path,
}

pub fn main(folder: &Path) -> Result<()> {
    // Without an assignment, the worker has gone.
    let Ok(companion) = Companion::await_assignment() else {
        return Ok(());
    };
    let (order, reporter) = Channel::receive(folder)?;
    let loader = Connection::new(companion.program.try_clone().at(folder)?);
    let runner = Runner {
        companion,
        library: Library { loader },
        reporter,
        folder,
    };
    let carry_out = || match &order {
        Order::Judge(plan) => runner.judge(plan),
        Order::Describe {
            program,
            shapes,
            has_gpu,
        } => runner.describe(program, shapes, *has_gpu),
        Order::Study { program, study } => runner.study(program, study),
    };
    // Otherwise the loader would just exit, and whichever code had run last would be blamed.
    let ending = catch_unwind(AssertUnwindSafe(carry_out)).unwrap_or_else(|panic| {
        Err(Fault::Internal(task::panic_message(&*panic).to_owned()).into())
    });
    if let Order::Judge(plan) = &order {
        // Code may have read more since it was loaded, or failed to load.
        runner.report_files(Role::Candidate, &plan.candidate);
        runner.report_files(Role::Baseline, &plan.baseline);
    }
    match ending.unwrap_or_else(|stopped| stopped) {
        Ending::Fault(Fault::LoaderGone) => {}
        ending => runner.reporter.send(&Event::Ended(ending)),
    }
    Ok(())
}

impl Runner<'_> {
    fn judge(&self, plan: &Plan) -> Step<Ending> {
        let monitor = self.open(plan)?;
        let stage = |index| Stage {
            library: &self.library,
            plan,
            reporter: &self.reporter,
            index,
        };
        let stages = || (0..plan.workloads.len()).map(stage);
        if let Purpose::Observation { warm_up } = plan.purpose {
            stages().try_for_each(|stage| self.observe(stage, warm_up))?;
            return Ok(Ending::Observed);
        }

        let checklist = Checklist::new(plan);
        let begin_trials = |stage| -> Step<Trials> {
            let (reference, has_check) = begin(stage)?;
            let expected = Expected::learn(stage, reference, has_check)?;
            Ok(Trials::new(expected, &checklist))
        };
        let with_baseline = |stage| -> Step<Trials> {
            let mut trials = begin_trials(stage)?;
            stage.enter(Role::Baseline);
            trials.add(Role::Baseline, self.library.load(&plan.baseline)?);
            trials.draw_and_call(&Random, &[Role::Baseline])?;
            self.report_files(Role::Baseline, &plan.baseline);
            Ok(trials)
        };
        // A baseline's builds are kept only if they were made before the candidate could touch them.
        if matches!(&plan.baseline, Part::Script(spec) if spec.is_compiled) {
            (stages().skip(1)).try_for_each(|stage| with_baseline(stage).map(drop))?;
        }
        let mut latest = None;
        for stage in stages() {
            // The first workload is made ready while the candidate is still compiling.
            let trials = latest.insert(with_baseline(stage)?);
            if let (0, Part::Script(spec)) = (stage.index, &plan.baseline) {
                (self.reporter).send(&Event::BaselineBuilt(compiled::digests(&spec.cache)));
            }
            trials.add(Role::Candidate, self.load_candidate(stage)?);
            checklist.each(|check| check.exercise(trials))?;
            let measured = timing::measure(trials, monitor.as_ref())?;
            self.reporter.send(&Event::Measured(Box::new(measured)));
        }
        for stage in stages().rev() {
            let mut trials = match latest.take() {
                Some(trials) => trials,
                None => {
                    let mut trials = begin_trials(stage)?;
                    trials.add(Role::Candidate, self.load_candidate(stage)?);
                    trials
                }
            };
            checklist.each(|check| check.exercise_last(&mut trials))?;
        }
        Ok(Ending::Passed(checklist.passed(None)))
    }

    fn observe(&self, stage: Stage, warm_up: bool) -> Answered<()> {
        begin(stage)?;
        let mut inputs = Inputs::new(stage)?;
        inputs.draw(&Random)?;
        let (library, (candidate, _)) = (&self.library, self.load_candidate(stage)?);
        for marked in [false, true].into_iter().skip(usize::from(!warm_up)) {
            let called = library.observe(candidate, &inputs.scalars, marked);
            library.debrief(Role::Candidate, candidate, called)?;
        }
        Ok(())
    }

    fn report_files(&self, role: Role, part: &Part) {
        if let Part::Script(_) = part
            && let Ok(files) = self.library.loader.ask(&LoaderRequest::Files { role })
        {
            self.reporter.send(&Event::Read(role, files));
        }
    }

    fn describe(&self, spec: &Script, shapes: &[Sizes], has_gpu: bool) -> Step<Ending> {
        let on = |device| {
            self.library.loader.ask(&LoaderRequest::Describe {
                spec,
                shapes,
                device,
            })
        };
        let described = match on("meta") {
            // Shapes alone do not tell what every operator returns.
            Err(Fault::Code(complaint)) if complaint.phase == Phase::Runtime => {
                self.take_card()?;
                on(if has_gpu { "cuda" } else { "cpu" })
            }
            other => other,
        };
        Ok(Ending::Described(described?))
    }

    fn study(&self, spec: &Script, study: &Study) -> Step<Ending> {
        let loader = &self.library.loader;
        if spec.prebuilds {
            loader.tell(&LoaderRequest::Prebuild { spec })?;
        }
        self.take_card()?;
        self.start_the_clock()?;
        let found = loader.ask(&LoaderRequest::Study { spec, study })?;
        let role = Role::Candidate;
        (self.reporter).send(&Event::Read(
            role,
            loader.ask(&LoaderRequest::Files { role })?,
        ));
        Ok(Ending::Described(found))
    }

    fn start_the_clock(&self) -> Answered<()> {
        let written = std::fs::write(self.folder.join(STARTED), "");
        written.map_err(|error| Fault::Machine(error.to_string()))
    }

    /// Takes a card, and has the loader make its context there.
    fn open(&self, plan: &Plan) -> Answered<Option<Monitor>> {
        let loader = &self.library.loader;
        for (role, part) in [
            (Role::Reference, &plan.reference),
            (Role::Baseline, &plan.baseline),
            (Role::Candidate, &plan.candidate),
        ] {
            if let Part::Script(spec) = part
                && spec.prebuilds
            {
                self.reporter.send(&Event::Prebuilding(Some(role)));
                loader.tell(&LoaderRequest::Prebuild { spec })?;
                self.reporter.send(&Event::Prebuilding(None));
            }
        }
        // Those who wait for the card need not wait for this too.
        if std::env::var_os(SEES_ONE_CARD).is_some() {
            loader.tell(&LoaderRequest::Wake {})?;
        }
        self.take_card()?;
        let preload = [&plan.reference, &plan.baseline].map(Part::path).into();
        match loader.tell(&LoaderRequest::Serve {
            library: &plan.library,
            preload,
        }) {
            Err(Fault::Code(complaint)) => return Err(Fault::Machine(complaint.message)),
            served => served?,
        }
        // Both mostly wait for the driver.
        let (opened, monitor) = std::thread::scope(|scope| {
            let monitor = scope.spawn(Monitor::start);
            (
                self.library.open(plan.cupti.as_deref()),
                task::join(monitor),
            )
        });
        let ((card, uses_cupti), free_share) = (opened?, self.library.free_share()?);
        let monitor = monitor.and_then(|monitor| monitor.of_card(&card.uuid));
        self.reporter.send(&Event::Opened {
            uses_cupti,
            free_share,
            card,
        });
        Ok(monitor)
    }

    fn take_card(&self) -> Answered<()> {
        match self.companion.take_lease().map_err(|_| Fault::LoaderGone)? {
            Some(card) => self
                .library
                .loader
                .tell(&LoaderRequest::Select { card: &card }),
            None => Ok(()),
        }
    }

    fn load_candidate(&self, stage: Stage) -> Answered<(Launch, Option<String>)> {
        // The worker ends this wait if the compile fails, or someone else wants the card.
        while !stage.plan.candidate.path().exists() {
            std::thread::sleep(Duration::from_millis(2));
        }
        // Loading runs the candidate's own code.
        stage.enter(Role::Candidate);
        self.start_the_clock()?;
        let loaded = self.library.load(&stage.plan.candidate)?;
        self.report_files(Role::Candidate, &stage.plan.candidate);
        Ok(loaded)
    }
}

/// Allocates a workload, and returns its reference, and whether that has a `check`.
fn begin(stage: Stage) -> Answered<(Launch, bool)> {
    let (library, plan, workload) = (stage.library, stage.plan, stage.workload());
    stage.enter(Role::Reference);
    library.allocate(workload)?;
    let reference = match &plan.reference {
        Part::Script(program) => Some(program),
        Part::Library(_) => None,
    };
    let maker = plan.input_maker.as_deref();
    let Loaded {
        launch, has_check, ..
    } = library.loader.ask(&LoaderRequest::Begin {
        workload,
        reference,
        maker,
    })?;
    let launch = match launch {
        Some(address) => Launch {
            address,
            is_interpreted: true,
        },
        None => library.load(&plan.reference)?.0,
    };
    Ok((launch, has_check))
}
