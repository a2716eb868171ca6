//! The compiler, and what may be handed to it.
//!
//! hipcc joins its arguments into one line for a shell. It escapes most of them, but not the output
//! file, the targets, or whatever it takes for an archive or for an option of its own.

use std::path::Path;

use super::installation::{INSTALL_HINT, Installation};
use crate::error::{Error, Result};
use crate::exec::Launcher;
use crate::exec::programs::stamp;
use crate::language::recipe::BUILD_DIR;
use crate::task::Task;
use crate::text;

/// hipcc finds these anywhere inside an argument.
const OWN_OPTIONS: [&str; 3] = [
    "--genco",
    "--amdhsa-code-object-version=",
    "-fopenmp-targets=",
];

pub struct Hipcc {
    pub installation: Installation,
    /// Such as `5.2.21153-0`.
    pub version: String,
    /// Changes when hipcc or its clang does.
    pub identity: String,
    /// Whether it escapes ordinary arguments, which the oldest versions do not.
    escapes: bool,
}

impl Hipcc {
    pub fn find(launcher: &Launcher, task: &Task) -> Result<Self> {
        let installation = Installation::locate(&launcher.config)?;
        let program = &installation.hipcc;
        // With no target it would look for a card.
        let ask = |define| {
            let flags = ["--version", "--offload-arch=gfx906", define];
            installation.ask(program, &flags, launcher, task)
        };
        // To a shell, these brackets are a syntax error.
        let mut outcome = ask("-DESCAPED=(1)")?;
        let escapes = outcome.succeeded();
        if !escapes {
            outcome = ask("-DESCAPED=1")?;
        }
        if !outcome.succeeded() {
            return Err(Error::unavailable(format!(
                "`{} --version` {}: {}. {INSTALL_HINT}",
                program.display(),
                outcome.ending(),
                text::clip(outcome.stderr.trim(), 300)
            )));
        }
        let mut lines = outcome.stdout.lines();
        let version = lines.find_map(|line| line.strip_prefix("HIP version: "));
        Ok(Self {
            version: version.unwrap_or("unknown").trim().to_owned(),
            identity: text::digest([&outcome.stdout, &stamp(program)]),
            installation,
            escapes,
        })
    }

    pub fn program(&self) -> &Path {
        &self.installation.hipcc
    }

    /// Makes sure that every argument reaches clang as the text that it is. Builds go under `cache`.
    pub fn protect(&self, words: &mut [String], cache: &Path) -> Result<()> {
        let mut is_output = false;
        for word in words.iter_mut().skip(1) {
            let is_text = word.starts_with("-D") || word.starts_with("-I");
            if is_text && (word.ends_with(".a") || word.ends_with(".lo")) {
                // Neither changes the meaning, and it no longer looks like an archive.
                word.push(if word.starts_with("-D") { ' ' } else { '/' });
            }
            let full = word.replace(BUILD_DIR, &cache.to_string_lossy());
            let is_live = |c: &char| match is_output {
                true if self.escapes => "$`\"\\".contains(*c),
                _ if self.escapes => c.is_control(),
                _ => !(c.is_alphanumeric() || "-_=+,./:".contains(*c)),
            };
            let option = OWN_OPTIONS.iter().find(|o| is_text && full.contains(**o));
            let character = full.chars().find(is_live).map(String::from);
            if let Some(part) = character.as_deref().or(option.copied()) {
                return Err(Error::bad_input(format!(
                    "hipcc {} cannot be given {}: it would not pass {part:?} on as text. \
                     Rename the folder, or define the macro in the source.",
                    self.version,
                    text::quote(&full)
                )));
            }
            is_output = word == "-o";
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn protect(escapes: bool, command: &str) -> Option<Vec<String>> {
        let hipcc = Hipcc {
            installation: Installation::default(),
            version: String::new(),
            identity: String::new(),
            escapes,
        };
        let mut words = shlex::split(command).unwrap();
        hipcc.protect(&mut words, Path::new("/c")).ok()?;
        Some(words.split_off(1))
    }

    #[test]
    fn nothing_that_hipcc_leaves_unescaped_holds_syntax() {
        assert_eq!(
            protect(true, "hipcc '-DN=(1 << 2)' -DF=p.a -I/x.lo -o 'a b'").unwrap(),
            ["-DN=(1 << 2)", "-DF=p.a ", "-I/x.lo/", "-o", "a b"]
        );
        assert_eq!(protect(true, "hipcc -o '$HOME/k'"), None);
        assert_eq!(
            protect(true, "hipcc -I/--amdhsa-code-object-version=4"),
            None
        );
        assert_eq!(protect(false, "hipcc '-DN=(1)'"), None);
        assert_eq!(protect(false, "hipcc -DN=1").unwrap(), ["-DN=1"]);
    }
}
