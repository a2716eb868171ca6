//! Runs a recipe, unless the cache has its result.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::build_cache::{self, Entry, Record};
use super::inputs::{self, Inputs, Reading, Surroundings};
use super::recipe::{BUILD_DIR, PRODUCT_FILE, Reads, Recipe};
use super::report::Report;
use super::{Code, Lab, Lane, Options, Product, Source};
use super::{build_failure, depfile, hip, includes, process, toolchain};
use crate::error::{IoContext, Result};
use crate::exec::sandbox::Policy;
use crate::exec::{self, Outcome};
use crate::screen::real_path;
use crate::task::Task;
use crate::{files, text};

/// Of the system's folders, those in which people put headers of their own.
const SYSTEM_HEADERS: [&str; 2] = ["/usr/include", "/usr/local/include"];

pub struct Build {
    pub ok: bool,
    pub cached: bool,
    pub report: Report,
    pub output: String,
    pub command: Vec<String>,
    /// The user's own files that the compiler says it read, as they were then.
    pub(super) headers: BTreeMap<PathBuf, String>,
    entry: Entry,
}

/// What a recipe came to, now or earlier.
struct Made {
    entry: Entry,
    output: String,
    headers: BTreeMap<PathBuf, String>,
    cached: bool,
    failure: Option<Outcome>,
}

impl Lab {
    /// A lane is built by its own command, and `product` says what to make of any other source.
    pub fn compile(
        &self,
        code: &Code,
        options: &Options,
        product: Product,
        task: &Task,
    ) -> Result<Build> {
        match code {
            Code::Lane(lane) if lane.is_python() => {
                let own = self.candidate(Code::Lane(lane), options.clone())?;
                self.compile_source(&own.source, &own.options, product, task)
            }
            Code::Lane(lane) => self.build(self.lane_recipe(lane, options, task)?, task),
            Code::Source(source) => self.compile_source(source, options, product, task),
        }
    }

    pub(super) fn compile_source(
        &self,
        source: &Source,
        options: &Options,
        product: Product,
        task: &Task,
    ) -> Result<Build> {
        self.build(self.source_recipe(source, options, product, task)?, task)
    }

    /// A lane's source and the headers that it seems to include, relative to its root.
    pub fn lane_files(&self, lane: &Lane) -> Result<Vec<String>> {
        let root = real_path(&lane.root(&self.config)?);
        let file = real_path(&root.join(&lane.source));
        let code = files::read_code(&file, self.config.limits.manifest_bytes, "manifest_bytes");
        let beside = [file.with_file_name("")];
        let mut all = includes::headers(
            &code.unwrap_or_default(),
            &beside,
            Some(&root),
            &self.config,
        );
        all.insert(file, String::new());
        let inside = all.keys().filter_map(|file| file.strip_prefix(&root).ok());
        Ok(inside
            .map(|file| file.to_string_lossy().into_owned())
            .collect())
    }

    fn build(&self, mut recipe: Recipe, task: &Task) -> Result<Build> {
        let made = self.find_or_make(&recipe, task)?;
        let folder = made.entry.folder.clone();
        let locate = |word: &str| in_folder(word, &folder);
        if let Ok(workspace) = self.config.in_workspace(".") {
            recipe
                .renames
                .push((format!("{}/", workspace.display()), String::new()));
        }
        let rename = |file: &str| {
            let mut renames = recipe.renames.iter();
            let renamed = renames
                .find_map(|(from, to)| Some(format!("{to}{}", file.strip_prefix(&locate(from))?)));
            renamed.unwrap_or_else(|| file.to_owned())
        };
        let mut build = Build {
            ok: made.failure.is_none(),
            cached: made.cached,
            report: Report::parse(&made.output, rename),
            output: made.output,
            command: recipe.command.words.iter().map(|w| locate(w)).collect(),
            headers: made.headers,
            entry: made.entry,
        };
        if let Some(targets) = &recipe.hip_targets {
            hip::explain_refusal(&build.output)?;
            build.report.kernels = hip::kernels(&build.output, targets);
        }
        if let Some(failed) = &made.failure {
            build_failure::explain(&mut build.report.diagnostics, failed, &folder)?;
        }
        Ok(build)
    }

    fn find_or_make(&self, recipe: &Recipe, task: &Task) -> Result<Made> {
        let (cache, key) = (&self.config.cache, recipe.key(&self.config));
        let _only_builder = build_cache::lock(cache, &key, task)?;
        let around = self.surroundings(recipe);
        let mut everything = None;
        let is_current = |record: &Record| {
            let (digest, texts) = match record.inputs {
                Inputs::Everything => {
                    let read = || record.inputs.read(&around).digest();
                    (everything.get_or_insert_with(read).clone(), BTreeMap::new())
                }
                _ => {
                    let reading = record.inputs.read(&around);
                    (reading.digest(), reading.texts)
                }
            };
            (digest == record.digest).then_some(texts)
        };
        if let Some((entry, record, headers)) = build_cache::find(cache, &key, is_current, task)? {
            return Ok(Made {
                entry,
                output: record.output,
                headers,
                cached: true,
                failure: None,
            });
        }

        let (mut entry, start) = (Entry::create(cache, &key, task)?, SystemTime::now());
        let outcome = self.run_compiler(recipe, &around, &entry.folder, task)?;
        let output = outcome.as_ref().map(Outcome::output).unwrap_or_default();
        let failure = outcome.filter(|outcome| !outcome.succeeded());
        let cwd = in_folder(&recipe.cwd.to_string_lossy(), &entry.folder);
        let inputs = match recipe.reads {
            Reads::Own => Some(Inputs::Own),
            Reads::Listed => depfile::take(&entry.folder, Path::new(&cwd)).map(Inputs::Listed),
            // Only a sandbox bounds what a command can have read.
            Reads::Unknown => self.confines_files().then_some(Inputs::Everything),
        };
        let inputs = inputs.filter(|_| failure.is_none() || recipe.reads == Reads::Listed);
        let reading: Reading = inputs
            .as_ref()
            .map(|all| all.read(&around))
            .unwrap_or_default();
        // nvcc leaves no list when the preprocessor fails, and the history still wants the headers.
        let guess = || {
            includes::if_few(
                &around.sources,
                &around.search,
                &around.screen,
                &self.config,
            )
        };
        let guessed = (inputs.is_none() && recipe.reads == Reads::Listed).then(guess);
        // A file that was edited during the compile would be cached under its new content.
        if let Some(inputs) = inputs.filter(|_| failure.is_none() && reading.holds_since(start)) {
            entry.finish(&Record {
                output: output.clone(),
                digest: reading.digest(),
                inputs,
            });
        }
        build_cache::evict(cache, self.config.limits.build_cache_bytes);
        Ok(Made {
            entry,
            output,
            headers: guessed.flatten().unwrap_or(reading.texts),
            cached: false,
            failure,
        })
    }

    fn surroundings<'a>(&self, recipe: &'a Recipe) -> Surroundings<'a> {
        let config = &self.config;
        let host = toolchain::host_compiler().map(|program| process::installation(&program));
        let toolkit = self.toolchain.get().map(|found| found.toolkit.clone());
        let operators = config.includes.iter().chain(&config.allow_read).cloned();
        let real = |path: PathBuf| real_path(&path);
        Surroundings {
            screen: config.screen().over(recipe.root.as_deref()),
            readable: (operators.chain(SYSTEM_HEADERS.map(PathBuf::from)).map(real)).collect(),
            installed: (host.into_iter().flatten().chain(toolkit).map(real)).collect(),
            search: (depfile::places(&recipe.command, &recipe.cwd))
                .chain([recipe.cwd.clone()])
                .collect(),
            sources: recipe.files.iter().map(|(_, text)| text.as_str()).collect(),
        }
    }

    /// `None` for a lane that needs no compiling.
    fn run_compiler(
        &self,
        recipe: &Recipe,
        around: &Surroundings,
        folder: &Path,
        task: &Task,
    ) -> Result<Option<Outcome>> {
        let locate = |word: &str| in_folder(word, folder);
        let mut words: Vec<String> = recipe.command.words.iter().map(|w| locate(w)).collect();
        if words.is_empty() {
            return Ok(None);
        }
        if recipe.reads == Reads::Listed {
            words.extend(depfile::flags(folder));
        }
        for (name, content) in &recipe.files {
            let path = folder.join(name);
            let parent = path.parent().unwrap_or(folder);
            fs::create_dir_all(parent)
                .and_then(|()| fs::write(&path, content))
                .at(&path)?;
        }
        let policy = Policy {
            write: vec![folder.to_owned()],
            ..Policy::default()
        };
        let label = format!("compiling {}", text::clip(&recipe.label, 80));
        let mut command = self.command_in(recipe.root.as_deref(), label, words, policy);
        if recipe.hip_targets.is_some() {
            self.prepare_for_hip(&mut command, task)?;
        }
        command.env.extend(
            recipe
                .command
                .env
                .iter()
                .map(|(key, value)| (key.clone(), locate(value))),
        );
        if recipe.is_python {
            self.prepare_for_python(&mut command, task)?;
        }
        command.cwd = Some(locate(&recipe.cwd.to_string_lossy()).into());
        command.timeout = self.config.limits.compile_s.0;
        let _slot = self.compiles.take(task)?;
        let mut run = |only: Option<Vec<PathBuf>>| {
            if let Some(policy) = &mut command.sandbox {
                policy.only = only;
            }
            exec::run(&command, &self.config.cache, task)
        };
        // A preprocessor stops at a header that it may not open, so a wrong guess is never a wrong build.
        if let Some(likely) = self.likely_inputs(recipe, around) {
            let outcome = run(Some(likely))?;
            if outcome.succeeded() || !outcome.output().contains(build_failure::DENIED) {
                return Ok(Some(outcome));
            }
        }
        run(None).map(Some)
    }

    /// The few files of the workspace that a first try is let read, if they can be guessed.
    fn likely_inputs(&self, recipe: &Recipe, around: &Surroundings) -> Option<Vec<PathBuf>> {
        let (sources, screen) = (&around.sources, &around.screen);
        match recipe.reads {
            _ if !self.confines_files() => None,
            Reads::Own => Some(Vec::new()),
            Reads::Unknown => None,
            Reads::Listed => {
                let found = includes::if_few(sources, &around.search, screen, &self.config)?;
                let mut texts = sources
                    .iter()
                    .copied()
                    .chain(found.values().map(String::as_str));
                (!texts.any(inputs::reads_unlisted)).then(|| found.into_keys().collect())
            }
        }
    }
}

impl Build {
    pub fn first_error(&self) -> String {
        let first = self.report.diagnostics.first();
        first.map(ToString::to_string).unwrap_or_default()
    }

    pub(super) fn folder(&self) -> &Path {
        &self.entry.folder
    }

    /// What a build of a `Source` made.
    pub(super) fn product(&self) -> PathBuf {
        self.folder().join(PRODUCT_FILE)
    }
}

fn in_folder(word: &str, folder: &Path) -> String {
    word.replace(BUILD_DIR, &folder.to_string_lossy())
}
