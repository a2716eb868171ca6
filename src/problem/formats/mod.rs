//! The ways to state a problem. Each file reads one, and answers `None` to any other.

mod bundled;
mod context;
mod definition;
mod gpu_mode;
mod hot_spot;
mod python_code;

pub use self::bundled::{bundled, bundled_names};
pub use self::context::{Describer, Sizes};
pub use self::gpu_mode::as_submitted;
pub use self::hot_spot::HotSpot;
pub(super) use self::python_code::line_at;
pub use self::python_code::sizes as named_sizes;

use self::context::Context;
use super::{Problem, Statement, backward};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::language::Languages;
use crate::task::Task;

type Format = fn(&Statement, &Context) -> Option<Result<Problem>>;

/// In the order in which they are tried. The last takes any path, so a new one goes before it.
const FORMATS: &[Format] = &[
    python_code::read,
    bundled::read,
    hot_spot::read,
    gpu_mode::read,
    definition::read,
];

pub struct Reader<'a> {
    pub config: &'a Config,
    pub languages: &'a Languages,
    pub describer: &'a dyn Describer,
}

impl Reader<'_> {
    pub fn read(&self, statement: &Statement, task: &Task) -> Result<Problem> {
        let Self {
            config,
            languages,
            describer,
        } = *self;
        let context = Context {
            config,
            languages,
            describer,
            task,
        };
        let mut tidied = statement.clone();
        tidied.problem =
            (tidied.problem).map(|own| own.trim_start_matches('\u{feff}').trim().to_owned());
        let problem = match (
            FORMATS.iter().find_map(|read| read(&tidied, &context)),
            &tidied.problem,
        ) {
            (Some(read), _) => read?,
            (None, Some(name)) => return Err(Error::unknown("problem", name, bundled_names())),
            (None, None) => {
                return Err(Error::bad_input(
                    "give `problem`, of which list_kernels names the bundled ones, or PyTorch code as `reference`",
                ));
            }
        };
        let problem = Problem {
            statement: statement.clone(),
            ..problem
        };
        match statement.backward {
            true => backward::with_gradients(problem, languages),
            false => Ok(problem),
        }
    }
}
