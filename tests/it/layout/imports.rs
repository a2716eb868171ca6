//! Which file of a crate uses which, read from its tokens so that paths inside macros count too.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

/// The names from the crate's root to a module, or the segments of a path as written.
pub type Path = Vec<String>;

#[derive(Default)]
pub struct Crate(BTreeMap<Path, Module>);

#[derive(Default)]
struct Module {
    /// The module itself, or for an inline one the module whose file holds it.
    file: Path,
    defined: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    imported: BTreeMap<String, Path>,
    globs: Vec<Path>,
    mentioned: Vec<Path>,
    reexported: Vec<Path>,
}

/// Where a path leads: a module, or an item that is defined in that module.
struct Target {
    module: Path,
    is_item: bool,
}

const DEFINERS: [&str; 7] = ["const", "enum", "fn", "static", "struct", "trait", "type"];

impl Crate {
    /// `source` gives the text of a file such as `lib.rs` or `a/mod.rs`, if there is one.
    pub fn read(source: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut all = Self::default();
        let root = source("lib.rs").unwrap().parse().unwrap();
        all.add(&[], &[], root, source);
        all
    }

    /// Each pair of files of which the first uses the second, with one path by which it does.
    /// A re-export is followed to the file that defines the item.
    pub fn uses(&self) -> BTreeMap<(Path, Path), String> {
        let mut found = BTreeMap::new();
        for (here, module) in &self.0 {
            let mentioned = module.mentioned.iter().map(|path| (path, false));
            let reexported = module.reexported.iter().map(|path| (path, true));
            for (path, is_reexport) in mentioned.chain(reexported) {
                let Some(target) = self.resolve(here, path, 0) else {
                    continue;
                };
                let file = &self.0[&target.module].file;
                // A lone word may be a variable, and naming an enclosing module uses nothing of it.
                let is_vague = !target.is_item && (path.len() == 1 || here.starts_with(file));
                let is_only_passed_on = is_reexport && file.starts_with(here);
                if *file != module.file && !is_vague && !is_only_passed_on {
                    let pair = (module.file.clone(), file.clone());
                    found.entry(pair).or_insert_with(|| path.join("::"));
                }
            }
        }
        found
    }

    fn add(
        &mut self,
        here: &[String],
        file: &[String],
        stream: TokenStream,
        source: &dyn Fn(&str) -> Option<String>,
    ) {
        let mut module = Module {
            file: file.to_vec(),
            ..Module::default()
        };
        let (mut own, mut tokens) = (Vec::new(), stream.into_iter());
        while let Some(token) = tokens.next() {
            if word(&token).as_deref() != Some("mod") {
                own.push(token);
                continue;
            }
            let child = [here, &[tokens.next().unwrap().to_string()]].concat();
            if let Some(TokenTree::Group(body)) = tokens.next() {
                self.add(&child, file, body.stream(), source);
            } else {
                let name = child.join("/");
                let text = source(&format!("{name}.rs")).or(source(&format!("{name}/mod.rs")));
                self.add(&child, &child, text.unwrap().parse().unwrap(), source);
            }
            // So that a `pub` before the declaration does not reach what follows it.
            own.extend(";".parse::<TokenStream>().unwrap());
        }
        let definitions = own.windows(2).filter_map(|pair| {
            word(&pair[1]).filter(|_| word(&pair[0]).is_some_and(|w| DEFINERS.contains(&&*w)))
        });
        module.defined = definitions.collect();
        module.scan(&own);
        self.0.insert(here.to_vec(), module);
    }

    /// `None` for what is not of this crate. `depth` ends the search among globs of each other.
    fn resolve(&self, from: &Path, path: &[String], depth: usize) -> Option<Target> {
        let mut module = from.clone();
        for name in path {
            match name.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ => match self.look_up(&module, name, depth)? {
                    found if found.is_item => return Some(found),
                    found => module = found.module,
                },
            }
        }
        let is_item = false;
        Some(Target { module, is_item })
    }

    fn look_up(&self, within: &Path, name: &String, depth: usize) -> Option<Target> {
        let scope = self.0.get(within).filter(|_| depth < 8)?;
        let child = [within, std::slice::from_ref(name)].concat();
        let target = |module, is_item| Some(Target { module, is_item });
        if self.0.contains_key(&child) {
            target(child, false)
        } else if scope.defined.contains(name) {
            target(within.clone(), true)
        } else if let Some(path) = scope.imported.get(name) {
            self.resolve(within, path, depth + 1)
        } else {
            let mut globbed = (scope.globs.iter().filter(|glob| glob[0] != *name))
                .filter_map(|glob| self.resolve(within, glob, depth + 1));
            globbed.find_map(|glob| self.look_up(&glob.module, name, depth + 1))
        }
    }
}

impl Module {
    fn scan(&mut self, tokens: &[TokenTree]) {
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let before = &tokens[..at];
            at += 1;
            match (token, word(token)) {
                (TokenTree::Group(group), _) => self.scan(&Vec::from_iter(group.stream())),
                // `use<'a>` is a bound, and imports nothing.
                (_, Some(word)) if word == "use" && !is(tokens.get(at), '<') => {
                    let length = tokens[at..].iter().position(|end| is(Some(end), ';'));
                    let mut visibility = before.iter().rev().take(2).filter_map(self::word);
                    let is_public = visibility.any(|word| word == "pub");
                    self.import(Vec::new(), &tokens[at..][..length.unwrap()], is_public);
                    at += length.unwrap();
                }
                (_, Some(first)) => {
                    let mut path = vec![first];
                    while let [TokenTree::Punct(a), b, TokenTree::Ident(next), ..] = &tokens[at..]
                        && (a.as_char(), a.spacing()) == (':', Spacing::Joint)
                        && is(Some(b), ':')
                    {
                        path.push(next.to_string());
                        at += 3;
                    }
                    let is_member = path.len() == 1 && is(before.last(), '.');
                    self.mentioned.extend((!is_member).then_some(path));
                }
                _ => {}
            }
        }
    }

    /// One branch of a `use`, which goes on from `path`.
    fn import(&mut self, mut path: Path, branch: &[TokenTree], is_public: bool) {
        let words = branch.iter().filter_map(word);
        path.extend(words.clone().take_while(|word| word != "as"));
        match branch.last() {
            None => {}
            Some(TokenTree::Group(list)) if list.delimiter() == Delimiter::Brace => {
                for branch in Vec::from_iter(list.stream()).split(|gap| is(Some(gap), ',')) {
                    self.import(path.clone(), branch, is_public);
                }
            }
            Some(TokenTree::Punct(_)) => self.globs.push(path),
            Some(last) => {
                path.pop_if(|end| end == "self");
                let name = word(last).filter(|name| name != "self");
                let name = name.unwrap_or_else(|| path[path.len() - 1].clone());
                self.imported.insert(name, path.clone());
                match is_public {
                    true => self.reexported.push(path),
                    false => self.mentioned.push(path),
                }
            }
        }
    }
}

fn word(token: &TokenTree) -> Option<String> {
    matches!(token, TokenTree::Ident(_)).then(|| token.to_string())
}

fn is(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(found)) if found.as_char() == mark)
}
