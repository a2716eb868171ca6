//! Runs Nsight Compute: times the launches, then collects counters for the few that matter.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::filter::KernelFilter;
use super::launches::{DURATION, KernelTime, Launch, best_window};
use super::listing::{self, Listing};
use super::watch::{Built, Collector, Failure, Watched};
use super::{figures, reports};
use crate::error::{Error, Result};
use crate::exec::Observer;
use crate::exec::sandbox::Policy;
use crate::instruments::{Installed, Instrument, read_output, shown, without_macros, words};
use crate::language::Language;
use crate::{task, text};

/// ncu stops the program at each launch that it times.
const MOST_TIMED: usize = 200;
/// Counters take a replay of the launch for each pass.
const MOST_COUNTED: usize = 6;
const MOST_STUDIED: usize = 3;
/// Of the time, the least share for which a kernel other than the longest is studied.
const WORTH_STUDYING: f64 = 0.1;
/// In the sandbox there is no TCP, and ncu's copies of its sections would be unreadable.
const ENVIRONMENT: [(&str, &str); 2] = [
    ("NV_COMPUTE_PROFILER_LOCAL_CONNECTION_OVERRIDE", "uds"),
    ("NV_COMPUTE_PROFILER_DISABLE_STOCK_FILE_DEPLOYMENT", "1"),
];
const REPORT_FILE: &str = "profile.ncu-rep";

pub struct Profile {
    /// The longest first.
    pub kernels: Vec<KernelTime>,
    /// In the same order.
    pub studied: Vec<Studied>,
    pub report: Option<PathBuf>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// A kernel, and the longest of its launches that have counters.
pub struct Studied {
    pub kernel: KernelTime,
    pub launch: Launch,
    pub listing: Listing,
}

/// The runs of one call.
struct Passes<'a> {
    collector: &'a Collector<'a>,
    built: &'a Built<'a>,
    ncu: Installed,
    folder: &'a Path,
}

pub fn profile(
    collector: &Collector,
    built: &Built,
    filter: &KernelFilter,
) -> Result<Watched<Profile>> {
    let ncu = match collector.watcher(Instrument::Ncu) {
        Ok(ncu) => ncu,
        Err(missing) => return Ok(Watched::Unavailable(missing.message)),
    };
    let (_removal, folder) = collector.folder()?;
    let passes = Passes {
        collector,
        built,
        ncu,
        folder: &folder,
    };
    match passes.profile(filter) {
        Ok((profile, failure)) => Ok(Watched::Saw(profile, failure)),
        Err(Stop::Failed(failure)) => Ok(Watched::Failed(failure)),
        Err(Stop::Unavailable(reason)) => Ok(Watched::Unavailable(reason)),
        Err(Stop::Error(error)) => Err(error),
        Err(Stop::NoLaunch) => Err(Error::bad_input(match filter.part() {
            Some(part) => format!(
                "no kernel with `{part}` in its name was launched. {}",
                text::suggest(part, built.build.kernels.iter().map(|kernel| &kernel.name))
            ),
            None => format!(
                "{} launched no kernel, so there is nothing to profile",
                built.target.name()
            ),
        })),
    }
}

/// Why a run gave no launch.
enum Stop {
    NoLaunch,
    Failed(Failure),
    Unavailable(String),
    Error(Error),
}

type Collected<T> = std::result::Result<(T, Option<Failure>), Stop>;

impl Passes<'_> {
    fn profile(&self, filter: &KernelFilter) -> Collected<Profile> {
        let pattern = filter.part();
        // One call of a candidate is mostly a launch or two, which a single run can time and count.
        if self.built.request(None).is_some() {
            let (counted, failure) = self.count(pattern, 0..MOST_COUNTED)?;
            if counted.len() < MOST_COUNTED {
                return Ok((
                    self.study(KernelTime::of(&counted), &counted, Vec::new())?,
                    failure,
                ));
            }
        }

        let (timed, failure) = self.time(pattern)?;
        let kernels = KernelTime::of(&timed);
        let heavy = heavy(&kernels);
        let symbols: Vec<String> = heavy
            .iter()
            .map(|kernel| regex::escape(&kernel.symbol))
            .collect();
        let window = best_window(&timed, heavy, MOST_COUNTED);
        let (counted, _) = self.count(Some(&format!("^({})$", symbols.join("|"))), window)?;
        let cut = (timed.len() >= MOST_TIMED).then(|| {
            format!("Only the first {MOST_TIMED} launches were timed; give `kernel` to reach a later one.")
        });
        Ok((self.study(kernels, &counted, Vec::from_iter(cut))?, failure))
    }

    /// One pass, with the caches as the program leaves them.
    fn time(&self, pattern: Option<&str>) -> Collected<Vec<Launch>> {
        let options = words(["--metrics", DURATION, "--cache-control", "none"]);
        self.collect(options, pattern, 0..MOST_TIMED)
    }

    fn count(&self, pattern: Option<&str>, window: Range<usize>) -> Collected<Vec<Launch>> {
        let options = words([
            "--section",
            "LaunchStats",
            "--section",
            "SourceCounters",
            "--metrics",
            &figures::metrics(),
            "--import-source",
            "yes",
            "--force-overwrite",
            "--export",
            &without_macros(&self.folder.join(REPORT_FILE)),
        ]);
        self.collect(options, pattern, window)
    }

    /// `window` counts the launches whose symbols match `pattern`.
    fn collect(
        &self,
        options: Vec<String>,
        pattern: Option<&str>,
        window: Range<usize>,
    ) -> Collected<Vec<Launch>> {
        const LOG_FILE: &str = "launches.csv";
        let _ = std::fs::remove_file(self.folder.join(LOG_FILE));
        let is_marked = self.built.request(None).is_some();
        let mut command = self.command(LOG_FILE, "raw", &window);
        command.extend(words([
            "--clock-control",
            "none",
            "--apply-rules",
            "no",
            "--target-processes",
            "all",
            "--profile-from-start",
            if is_marked { "off" } else { "on" },
            "--kernel-name-base",
            "mangled",
        ]));
        if let Some(pattern) = pattern {
            command.extend(words(["--kernel-name", &format!("regex:{pattern}")]));
        }
        command.extend(options);
        let observer = Observer {
            words: command,
            env: ENVIRONMENT
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
            read: self.readable(),
            write: vec![self.folder.to_owned()],
            warms_up: true,
            shares_card: false,
            counters: self.collector.programs.launcher.counters(),
        };
        let ran = self.collector.watch(self.built, &observer);
        self.collector.task.check().map_err(Stop::Error)?;

        let log = read_output(self.folder, LOG_FILE);
        let launches = Launch::parse(&log);
        // What goes wrong before the target starts is printed, and not logged.
        let printed = match &ran {
            Ok(failure) => failure.as_ref().map_or("", |failure| &failure.output),
            Err(error) => &error.message,
        };
        if let Some(reason) = refusal(&format!("{log}\n{printed}")).filter(|_| launches.is_empty())
        {
            return Err(Stop::Unavailable(reason));
        }
        match (ran.map_err(Stop::Error)?, launches.is_empty()) {
            (failure, false) => Ok((launches, failure)),
            (Some(failure), true) => Err(Stop::Failed(failure)),
            (None, true) if log.contains("LaunchFailed") => Err(Stop::Failed(Failure {
                reason: "a kernel failed (LaunchFailed)".to_owned(),
                output: String::new(),
            })),
            (None, true) => Err(Stop::NoLaunch),
        }
    }

    fn study(
        &self,
        kernels: Vec<KernelTime>,
        counted: &[Launch],
        mut notes: Vec<String>,
    ) -> std::result::Result<Profile, Stop> {
        let mut chosen = Vec::new();
        for kernel in heavy(&kernels) {
            let own = counted
                .iter()
                .filter(|launch| launch.symbol == kernel.symbol);
            match own.max_by(|a, b| a.time_us.total_cmp(&b.time_us)) {
                Some(launch) => chosen.push((kernel, launch)),
                None => notes.push(format!(
                    "{} was timed but not studied; name it in `kernel`.",
                    text::quote(&kernel.name)
                )),
            }
        }
        let listings = task::in_parallel(&chosen, |(_, launch)| self.listing(launch));
        let mut studied = Vec::new();
        for ((kernel, launch), listing) in chosen.into_iter().zip(listings) {
            let listing = listing.map_err(Stop::Error)?;
            if listing.is_empty() {
                notes.push(format!(
                    "ncu gave no instruction counts for {}, so its lines, local memory and use of tensor cores were not examined.",
                    text::quote(&kernel.name)
                ));
            }
            studied.push(Studied {
                kernel: kernel.clone(),
                launch: launch.clone(),
                listing,
            });
        }
        let config = &self.collector.programs.launcher.config;
        let report = reports::keep(
            &self.folder.join(REPORT_FILE),
            self.built.target.name(),
            config,
        );
        Ok(Profile {
            report: report.map_err(Stop::Error)?,
            kernels,
            studied,
            notes,
        })
    }

    /// The second view serves code that was built without line information.
    fn listing(&self, launch: &Launch) -> Result<Listing> {
        for view in ["cuda,sass", "sass"] {
            let file = format!("source-{}-{}.csv", launch.id, text::squash(view));
            let mut import = self.command(&file, "source", &(launch.id..launch.id + 1));
            let report = shown(&self.folder.join(REPORT_FILE));
            import.extend(words([
                "--print-source",
                view,
                "--metrics",
                listing::METRICS,
                "--import",
                &report,
            ]));
            let policy = Policy {
                read: self.readable(),
                write: vec![self.folder.to_owned()],
                profiler: true,
                ..Policy::default()
            };
            let launcher = self.collector.programs.launcher;
            let mut command = launcher.command("reading the report".to_owned(), import, policy);
            command
                .env
                .extend(ENVIRONMENT.map(|(name, value)| (name.to_owned(), value.to_owned())));
            self.collector
                .programs
                .languages
                .cuda
                .equip(&mut command, self.collector.task)?;
            launcher.run(&command, self.collector.task)?;
            let listing = Listing::parse(&read_output(self.folder, &file), &self.built.places);
            if !listing.is_empty() {
                return Ok(listing);
            }
        }
        Ok(Listing::default())
    }

    /// The start of a command that prints a page of these launches to a file.
    fn command(&self, file: &str, page: &str, window: &Range<usize>) -> Vec<String> {
        words([
            &shown(&self.ncu.program),
            // Otherwise a file in the working folder could add options.
            "--config-file",
            "off",
            "--log-file",
            &shown(&self.folder.join(file)),
            "--csv",
            "--page",
            page,
            "--print-units",
            "base",
            "--print-kernel-base",
            "mangled",
            "--launch-skip",
            &window.start.to_string(),
            "--launch-count",
            &window.len().to_string(),
        ])
    }

    fn readable(&self) -> Vec<PathBuf> {
        self.built
            .places
            .folders()
            .chain(self.ncu.read.clone())
            .collect()
    }
}

fn heavy(kernels: &[KernelTime]) -> &[KernelTime] {
    let worthy = kernels
        .iter()
        .filter(|kernel| kernel.share >= WORTH_STUDYING)
        .count();
    &kernels[..worthy.clamp(1, MOST_STUDIED).min(kernels.len())]
}

/// Why ncu cannot work here, if its log says. Errors that follow from the target's are not that.
fn refusal(log: &str) -> Option<String> {
    let errors = log
        .lines()
        .filter_map(|line| Some(line.split_once("==ERROR== ")?.1));
    let errors: Vec<&str> = errors
        .filter(|error| !error.contains("The application returned"))
        .collect();
    let said = text::clip(&errors.join(" "), 500);
    if errors
        .iter()
        .any(|error| error.starts_with("ERR_NVGPUCTRPERM"))
    {
        return Some(
            "the driver denies this user the GPU's performance counters (ERR_NVGPUCTRPERM). An administrator \
             can open them with the module option NVreg_RestrictProfilingToAdminUsers=0. Or, for code \
             that you trust, start Warpsmith as root with --allow-admin; Docker then needs --cap-add=SYS_ADMIN."
                .to_owned(),
        );
    }
    (!errors.is_empty() && !said.contains("LaunchFailed"))
        .then(|| format!("ncu cannot profile here: {said}"))
}
