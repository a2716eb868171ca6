//! The repository map: the bundled one, with the operator's laid over it.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::{embedded, files, keys, mounts, text, user_folders};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

#[derive(Default, Deserialize)]
pub struct Map {
    #[serde(rename = "frameworks")]
    pub repos: Vec<Repo>,
    #[serde(default)]
    pub topics: Vec<Topic>,
    /// Mounted corpora's maps that could not be read, each with its reason.
    #[serde(skip)]
    pub skipped: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Repo {
    pub id: String,
    #[serde(default)]
    pub name: String,
    /// `owner/name`.
    #[serde(default)]
    pub repo: String,
    /// What to clone: a URL, or an absolute local folder. It may hold a password.
    #[serde(serialize_with = "serialize_url")]
    pub url: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub kernel_paths: Vec<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// The user's own source: a folder is searched as it is now, and DCU work ranks it first.
    #[serde(default)]
    pub local: bool,
    /// Why it may not be opened: a mounted corpus named it, and the operator has not allowed it.
    #[serde(skip)]
    pub refusal: Option<String>,
    /// Where permalinks point, when `url` is a local copy of a repository in the bundled map.
    #[serde(skip)]
    pub web_url: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Topic {
    pub id: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub applies_to: Vec<String>,
    #[serde(default)]
    pub tags: Vec<String>,
}

impl Map {
    /// A later map's repositories and topics replace earlier ones of the same id.
    pub fn load(config: &Config) -> Result<Self> {
        let mut map: Self = files::parse_json("the bundled upstream.json", embedded::UPSTREAM)?;
        for path in &config.upstream_indexes {
            let name = path.display().to_string();
            let added = Self::parse(&name, &config.read_manifest(path)?)?;
            let folder = path.parent().unwrap_or(Path::new("/"));
            map.merge(added, folder)
                .map_err(|error| error.context(name))?;
        }
        let (mounted, unlisted) = mounts::available(config)?;
        map.skipped.extend(unlisted);
        for mount in mounted {
            let Ok(root) = mount.root() else { continue };
            match Self::of_corpus(&root, config) {
                Some(Ok(added)) => map.adopt(added, &root, config),
                Some(Err(error)) => map.skipped.push(format!("corpus {}: {error}", mount.name)),
                None => {}
            }
        }
        Ok(map)
    }

    /// A corpus's own map, if it has one.
    pub fn of_corpus(root: &Path, config: &Config) -> Option<Result<Self>> {
        root.join(mounts::INDEX).exists().then(|| {
            let json =
                config.read_manifest(&files::resolve_within(root, mounts::INDEX, "the corpus")?)?;
            Self::parse(mounts::INDEX, &json)
        })
    }

    fn parse(name: &str, json: &str) -> Result<Self> {
        let (map, written) = (
            files::parse_json(name, json)?,
            files::parse_json(name, json)?,
        );
        let checked = keys::unread::<Self>(&written)
            .and_then(|_| keys::check_items::<Repo>(&written, "frameworks"))
            .and_then(|()| keys::check_items::<Topic>(&written, "topics"));
        checked.map(|()| map).map_err(|error| error.context(name))
    }

    /// Names a repository that is known only by its place, and gives it the kernel paths and web
    /// page of the entry that it is a copy of.
    pub fn identify(&self, mut repo: Repo, origin: Option<&str>, name: Option<&str>) -> Repo {
        let remote = origin
            .filter(|origin| origin.contains(':'))
            .or(repo.local_folder().is_none().then_some(&repo.url));
        let place = without_password(without_suffix(remote.unwrap_or(&repo.url)));
        let mut parts: Vec<&str> = place
            .rsplit(['/', ':'])
            .take(if remote.is_some() { 2 } else { 1 })
            .collect();
        parts.reverse();
        let given = name.or((!repo.repo.is_empty()).then_some(&repo.repo));
        let slug = given.map_or(parts.join("/"), str::to_owned);
        let is_it = |known: &&Repo| {
            known.url == repo.url
                || known.is_called(&slug)
                || known
                    .repo
                    .rsplit('/')
                    .next()
                    .is_some_and(|last| last.eq_ignore_ascii_case(&slug))
        };
        let known = self.repos.iter().rfind(is_it);
        let own_web = place.starts_with("http").then_some(place);
        repo.web_url = own_web.or(known.and_then(Repo::web_url));
        repo.kernel_paths = known
            .map(|known| known.kernel_paths.clone())
            .unwrap_or_default();
        repo.repo = known
            .filter(|known| name.is_none() && !known.repo.is_empty())
            .map_or(slug, |known| known.repo.clone());
        repo
    }

    /// A corpus is not trusted as the operator is. It replaces nothing, and what it names is opened
    /// only inside it or the workspace, or on an allowed host.
    fn adopt(&mut self, added: Self, root: &Path, config: &Config) {
        for mut repo in added.repos.into_iter().filter(|repo| !repo.id.is_empty()) {
            if self
                .repos
                .iter()
                .any(|known| known.id.eq_ignore_ascii_case(&repo.id))
            {
                continue;
            }
            if !repo.url.contains("://") {
                repo.url = local_url(root, &repo.url);
            }
            let is_allowed = match repo.local_folder().map(Path::to_string_lossy) {
                Some(folder) => files::resolve_within(root, &folder, "")
                    .or_else(|_| config.in_workspace(&folder))
                    .is_ok_and(|real| !config.screen_around(root).hides(&real)),
                None => (config.upstream_hosts.iter()).any(|host| {
                    let rest = without_suffix(&repo.url).strip_prefix(host.trim_end_matches('/'));
                    rest.and_then(|rest| rest.strip_prefix('/'))
                        .is_some_and(is_slug)
                }),
            };
            let index = root.join(mounts::INDEX);
            repo.refusal = (!is_allowed).then(|| {
                format!(
                    "only a mounted corpus names {}; to allow it, pass --upstream-index {}",
                    repo.shown_url(),
                    index.display()
                )
            });
            self.repos.insert(0, repo);
        }
        let is_new = |topic: &Topic| self.topics.iter().all(|known| known.id != topic.id);
        let topics: Vec<Topic> = added.topics.into_iter().filter(is_new).collect();
        self.topics.extend(topics);
    }

    /// A repository of the map, or `owner/name` on a host that the operator allows.
    pub fn repo(&self, name: &str, hosts: &[String]) -> Result<Repo> {
        let bare = without_suffix(name);
        let listed = (self
            .repos
            .iter()
            .find(|repo| repo.id.eq_ignore_ascii_case(name)))
        // From the end, so that the operator's copy wins over the bundled entry.
        .or_else(|| self.repos.iter().rfind(|repo| repo.is_called(bare)));
        if let Some(repo) = listed {
            return Ok(repo.clone());
        }
        let on_host = |host: &String| {
            let host = host.trim_end_matches('/');
            let slug = bare.strip_prefix(&format!("{host}/")).unwrap_or(bare);
            is_slug(slug).then(|| Repo {
                id: slug.to_owned(),
                repo: slug.to_owned(),
                url: format!("{host}/{slug}"),
                ..Repo::default()
            })
        };
        hosts.iter().find_map(on_host).ok_or_else(|| {
            let mut error = Error::unknown("repo", name, self.repos.iter().map(|repo| &repo.id));
            if let Some(host) = hosts.first() {
                error.message += &format!(" Or give owner/name on {}.", without_password(host));
            }
            error
        })
    }

    /// By id or, failing that, by name or tag: `gemm` finds `matmul-gemm`.
    pub fn topic(&self, name: &str) -> Result<&Topic> {
        let same = |other: &String| text::squash(other) == text::squash(name);
        let topics = || self.topics.iter();
        (topics().find(|topic| same(&topic.id)))
            .or_else(|| topics().find(|topic| same(&topic.name) || topic.tags.iter().any(same)))
            .ok_or_else(|| Error::unknown("topic", name, topics().map(|topic| &topic.id)))
    }

    pub fn repos_of<'a>(&'a self, topic: &'a Topic) -> impl Iterator<Item = &'a Repo> {
        (self.repos.iter()).filter(|repo| topic.applies_to.contains(&repo.id))
    }

    fn merge(&mut self, added: Self, folder: &Path) -> Result<()> {
        for (at, mut repo) in added.repos.into_iter().enumerate() {
            if repo.id.is_empty() || repo.url.is_empty() {
                let why = format!("frameworks[{at}]: `id` and `url` cannot be empty");
                return Err(Error::bad_input(why));
            }
            if !repo.url.contains("://") {
                repo.url = local_url(folder, &repo.url);
            }
            if repo.local_folder().is_some() && !repo.repo.is_empty() {
                let original = self.repos.iter().find(|other| other.is_called(&repo.repo));
                repo.web_url = original.and_then(Repo::web_url);
            }
            self.repos.retain(|other| other.id != repo.id);
            self.repos.push(repo);
        }
        for (at, topic) in added.topics.into_iter().enumerate() {
            let ids = || self.repos.iter().map(|repo| &repo.id);
            if let Some(id) = topic
                .applies_to
                .iter()
                .find(|id| !ids().any(|known| known == *id))
            {
                let place = format!("topics[{at}].applies_to");
                return Err(Error::unknown("repo", id, ids()).context(place));
            }
            self.topics.retain(|other| other.id != topic.id);
            self.topics.push(topic);
        }
        Ok(())
    }
}

impl Repo {
    pub fn local_folder(&self) -> Option<&Path> {
        let path = Path::new(self.url.strip_prefix("file://").unwrap_or(&self.url));
        path.is_absolute().then_some(path)
    }

    pub fn shown_url(&self) -> String {
        without_password(&self.url)
    }

    /// A link to one line that stays true after the repository has moved on.
    pub fn permalink(&self, commit: Option<&str>, path: &str, line: usize) -> String {
        let escape = |path: &str| utf8_percent_encode(path, ESCAPED_IN_PATHS).to_string();
        if let (Some(web), Some(commit)) = (self.web_url(), commit) {
            return format!("{web}/blob/{commit}/{}#L{line}", escape(path));
        }
        let root = match self.local_folder() {
            Some(folder) => format!("file://{}", escape(&folder.to_string_lossy())),
            None => self.shown_url(),
        };
        let version = commit.map(|id| format!("?commit={id}")).unwrap_or_default();
        format!(
            "{}/{}{version}#L{line}",
            root.trim_end_matches('/'),
            escape(path)
        )
    }

    pub fn citation(&self, snapshot: &Snapshot, path: &str, line: usize) -> String {
        let name = if self.repo.is_empty() {
            &self.id
        } else {
            &self.repo
        };
        let version = snapshot
            .commit
            .as_deref()
            .unwrap_or("an unversioned local copy");
        let edited = if snapshot.is_uncommitted(path) {
            ", with uncommitted edits"
        } else {
            ""
        };
        format!("{name}, {path}:{line}, at {version}{edited}")
    }

    pub fn web_url(&self) -> Option<String> {
        let own = self.url.starts_with("http").then(|| self.shown_url());
        (self.web_url.clone()).or(own.map(|url| without_suffix(&url).to_owned()))
    }

    fn is_called(&self, name: &str) -> bool {
        let names = [self.repo.as_str(), without_suffix(&self.url)];
        !name.is_empty() && names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

fn without_suffix(url: &str) -> &str {
    url.trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/')
}

pub fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!(
        "{scheme}://{}",
        &rest[authority.rfind('@').map_or(0, |at| at + 1)..]
    )
}

fn serialize_url<S: serde::Serializer>(url: &str, to: S) -> std::result::Result<S::Ok, S::Error> {
    to.serialize_str(&without_password(url))
}

/// `owner/name`, with nothing in it that could steer a URL elsewhere.
/// A `url` that names a folder: under the home, or relative to the map's own folder.
fn local_url(map_folder: &Path, url: &str) -> String {
    let folder = map_folder.join(user_folders::expand_tilde(Path::new(url)));
    folder.to_string_lossy().into_owned()
}

fn is_slug(slug: &str) -> bool {
    let plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
    };
    slug.split_once('/')
        .is_some_and(|(owner, name)| plain(owner) && plain(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_on_an_allowed_host_can_be_cloned() {
        let hosts = ["https://git.example".to_owned()];
        let url = |name| Map::default().repo(name, &hosts).ok().map(|repo| repo.url);
        assert_eq!(url("a/b").unwrap(), "https://git.example/a/b");
        assert_eq!(
            url("https://git.example/a/b.git").unwrap(),
            "https://git.example/a/b"
        );
        for name in [
            "../b",
            "a/..",
            "a/b/c",
            "/etc",
            "a/b?x",
            "https://other.example/a/b",
            "a@c/b",
        ] {
            assert_eq!(url(name), None, "{name}");
        }
        assert!(Map::default().repo("a/b", &[]).is_err());
    }

    #[test]
    fn a_permalink_escapes_the_path_and_drops_the_password() {
        let url = "https://me:secret@git.example/a/b.git".to_owned();
        let link = Repo {
            url,
            ..Repo::default()
        }
        .permalink(Some("c0ffee"), "x y/#1.cu", 7);
        assert_eq!(link, "https://git.example/a/b/blob/c0ffee/x%20y/%231.cu#L7");
    }
}
