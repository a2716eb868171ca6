//! The repository map: the bundled one, with the operator's and the corpora's laid over it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::repo::{Repo, without_password, without_suffix};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::mounts::Layout;
use crate::{embedded, files, keys, mounts, provenance, text, user_folders};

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

#[derive(Clone, Serialize, Deserialize)]
pub struct Topic {
    pub id: String,
    #[serde(default)]
    name: String,
    /// The ids of the repositories that hold code on it. A search of the topic clones them all.
    #[serde(default)]
    pub applies_to: Vec<String>,
    #[serde(default)]
    tags: Vec<String>,
}

impl Topic {
    fn holds(&self, repo: &Repo) -> bool {
        (self.applies_to.iter()).any(|id| id.eq_ignore_ascii_case(&repo.id))
    }
}

impl Map {
    pub fn load(config: &Config) -> Result<Self> {
        let mut map: Self = files::parse_json("the bundled upstream.json", embedded::UPSTREAM)?;
        for path in &config.upstream_indexes {
            let name = path.display().to_string();
            let added = Self::parse(&name, &config.read_manifest(path)?)?;
            let folder = path.parent().unwrap_or(Path::new("/"));
            (map.add_trusted(added, folder)).map_err(|error| error.context(name))?;
        }
        let (mounted, unlisted) = mounts::available(config)?;
        map.skipped.extend(unlisted);
        for mount in mounted {
            // A web site's `index.json` is something else.
            let Ok(Layout {
                root,
                is_manual: false,
            }) = mount.layout()
            else {
                continue;
            };
            match Self::of_corpus(&root, config) {
                Some(Ok(added)) => map.add_untrusted(added, &root, config),
                Some(Err(error)) => map.skipped.push(format!("corpus {}: {error}", mount.name)),
                None => {}
            }
        }
        Ok(map)
    }

    /// A corpus's own map, if it has one.
    pub fn of_corpus(root: &Path, config: &Config) -> Option<Result<Self>> {
        root.join(mounts::INDEX).exists().then(|| {
            let file = files::resolve_within(root, mounts::INDEX, "the corpus")?;
            Self::parse(mounts::INDEX, &config.read_manifest(&file)?)
        })
    }

    /// A repository of the map, or `owner/name` on a host that the operator allows.
    pub fn repo(&self, name: &str, hosts: &[String]) -> Result<Repo> {
        let (bare, repos) = (without_suffix(name), || self.repos.iter());
        let by_id = repos().find(|repo| repo.id.eq_ignore_ascii_case(name));
        // From the end, so that the operator's copy wins over the bundled entry.
        if let Some(repo) = by_id.or_else(|| repos().rfind(|repo| repo.is_called(bare))) {
            return Ok(repo.clone());
        }
        for host in hosts.iter().map(|host| host.trim_end_matches('/')) {
            let slug = bare.strip_prefix(&format!("{host}/")).unwrap_or(bare);
            if is_slug(slug) {
                let mut repo = Repo::at(slug, &format!("{host}/{slug}"));
                repo.repo = slug.to_owned();
                return Ok(repo);
            }
        }
        let mut error = Error::unknown("repo", name, repos().map(|repo| &repo.id));
        if let Some(host) = hosts.first() {
            error.message += &format!(" Or give owner/name on {}.", without_password(host));
        }
        Err(error)
    }

    /// The part of the map that is of a topic and has a tag. A topic goes by its id or, failing
    /// that, by its name or a tag: `gemm` finds `matmul-gemm`. A tag may be narrower than its topic,
    /// so if some of the topic's repositories have it too, only those are kept.
    pub fn narrowed(mut self, topic: Option<&str>, tag: Option<&str>) -> Result<Self> {
        let same = |own: &String, name: &str| text::squash(own) == text::squash(name);
        let has = |tags: &[String], name: &str| tags.iter().any(|own| same(own, name));
        let of_repos = self.repos.iter().map(|repo| repo.tags.clone());
        let of_topics = self.topics.iter().map(|topic| topic.tags.clone());
        let tags: Vec<String> = of_repos.chain(of_topics).flatten().collect();
        if let Some(name) = topic {
            let topics = || self.topics.iter();
            let named = (topics().find(|topic| same(&topic.id, name)))
                .or_else(|| topics().find(|topic| same(&topic.name, name)));
            let tagged = topics().filter(|topic| named.is_none() && has(&topic.tags, name));
            let found = Vec::from_iter(named.into_iter().chain(tagged).cloned());
            if found.is_empty() {
                return Err(Error::unknown(
                    "topic",
                    name,
                    topics().map(|topic| &topic.id),
                ));
            }
            (self.repos).retain(|repo| found.iter().any(|topic| topic.holds(repo)));
            // A DCU runs ROCm's code, so `dcu` is no narrower than `rocm`.
            let is_narrower = named.is_none() && !provenance::is_amd(name);
            if is_narrower && self.repos.iter().any(|repo| has(&repo.tags, name)) {
                self.repos.retain(|repo| has(&repo.tags, name));
            }
            self.topics = found;
        }
        if let Some(tag) = tag {
            if !has(&tags, tag) {
                return Err(Error::unknown("tag", tag, tags));
            }
            self.repos.retain(|repo| has(&repo.tags, tag));
            (self.topics).retain(|own| topic.is_some() || has(&own.tags, tag));
        }
        Ok(self)
    }

    /// Names a repository that is known only by its place, and gives it the kernel paths and web
    /// page of the entry that it is a copy of.
    pub fn identify(&self, mut repo: Repo, origin: Option<&str>, name: Option<&str>) -> Repo {
        let own_remote = repo.local_folder().is_none().then_some(&*repo.url);
        let remote = origin.filter(|origin| origin.contains(':')).or(own_remote);
        let place = without_password(without_suffix(remote.unwrap_or(&repo.url)));
        let slug = match (name, &Vec::from_iter(place.rsplit(['/', ':']))[..]) {
            (Some(name), _) => name.to_owned(),
            _ if !repo.repo.is_empty() => repo.repo.clone(),
            (_, [last, owner, ..]) if remote.is_some() => format!("{owner}/{last}"),
            (_, parts) => parts[0].to_owned(),
        };
        let known = self.repos.iter().rfind(|known| {
            let last = known.repo.rsplit('/').next().unwrap_or_default();
            known.url == repo.url || known.is_called(&slug) || last.eq_ignore_ascii_case(&slug)
        });
        let known = known.cloned().unwrap_or_default();
        repo.web_url = (place.starts_with("http").then_some(place)).or(known.web_url());
        repo.kernel_paths = known.kernel_paths;
        let has_better_name = name.is_none() && !known.repo.is_empty();
        repo.repo = if has_better_name { known.repo } else { slug };
        repo
    }

    fn parse(name: &str, json: &str) -> Result<Self> {
        let map = files::parse_json(name, json)?;
        let written = files::parse_json(name, json)?;
        let checked = keys::unread::<Self>(&written)
            .and_then(|_| keys::check_items::<Repo>(&written, "frameworks"))
            .and_then(|()| keys::check_items::<Topic>(&written, "topics"));
        checked.map(|()| map).map_err(|error| error.context(name))
    }

    /// The operator's repositories and topics replace earlier ones of the same id.
    fn add_trusted(&mut self, added: Self, folder: &Path) -> Result<()> {
        for (at, mut repo) in added.repos.into_iter().enumerate() {
            if repo.id.is_empty() || repo.url.is_empty() {
                let why = format!("frameworks[{at}]: `id` and `url` cannot be empty");
                return Err(Error::bad_input(why));
            }
            resolve_folder(&mut repo, folder);
            if repo.local_folder().is_some() {
                let original = self.repos.iter().find(|other| other.is_called(&repo.repo));
                repo.web_url = original.and_then(Repo::web_url);
            }
            self.repos.retain(|other| other.id != repo.id);
            self.repos.push(repo);
        }
        let ids = Vec::from_iter(self.repos.iter().map(|repo| &repo.id));
        for (at, topic) in added.topics.into_iter().enumerate() {
            if let Some(id) = topic
                .applies_to
                .iter()
                .find(|id| !ids.iter().any(|own| own.eq_ignore_ascii_case(id)))
            {
                let place = format!("topics[{at}].applies_to");
                return Err(Error::unknown("repo", id, ids).context(place));
            }
            self.topics.retain(|other| other.id != topic.id);
            self.topics.push(topic);
        }
        Ok(())
    }

    /// A corpus's map replaces nothing, and what it names is opened only inside the corpus or the
    /// workspace, or on an allowed host.
    fn add_untrusted(&mut self, added: Self, root: &Path, config: &Config) {
        for mut repo in added.repos {
            let is_same = |known: &Repo| known.id.eq_ignore_ascii_case(&repo.id);
            if repo.id.is_empty() || self.repos.iter().any(is_same) {
                continue;
            }
            resolve_folder(&mut repo, root);
            let is_allowed = match repo.local_folder().map(Path::to_string_lossy) {
                Some(folder) => files::resolve_within(root, &folder, "")
                    .or_else(|_| config.in_workspace(&folder))
                    .is_ok_and(|real| !config.screen_around(root).hides(&real)),
                None => (config.upstream_hosts.iter()).any(|host| {
                    let start = format!("{}/", host.trim_end_matches('/'));
                    (without_suffix(&repo.url).strip_prefix(&start)).is_some_and(is_slug)
                }),
            };
            let (url, index) = (repo.shown_url(), root.join(mounts::INDEX));
            let advice = format!("to allow it, pass --upstream-index {}", index.display());
            let why = format!("only a mounted corpus names {url}; {advice}");
            repo.refusal = (!is_allowed).then(|| Error::bad_input(why));
            self.repos.insert(0, repo);
        }
        let is_new = |topic: &Topic| self.topics.iter().all(|known| known.id != topic.id);
        let topics: Vec<Topic> = added.topics.into_iter().filter(is_new).collect();
        self.topics.extend(topics);
    }
}

/// A `url` may name a folder: under the user's home, or relative to the map's own folder.
fn resolve_folder(repo: &mut Repo, map_folder: &Path) {
    if !repo.url.contains("://") {
        let folder = map_folder.join(user_folders::expand_tilde(Path::new(&repo.url)));
        repo.url = folder.to_string_lossy().into_owned();
    }
}

/// `owner/name`, with nothing in it that could steer a URL elsewhere.
fn is_slug(slug: &str) -> bool {
    let plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && (part.bytes()).all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
    };
    (slug.split_once('/')).is_some_and(|(owner, name)| plain(owner) && plain(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_on_an_allowed_host_can_be_cloned() {
        let hosts = ["https://git.example".to_owned()];
        let url = |name| Map::default().repo(name, &hosts).ok().map(|repo| repo.url);
        for name in ["a/b", "https://git.example/a/b.git"] {
            assert_eq!(url(name).unwrap(), "https://git.example/a/b");
        }
        for name in "../b a/.. a/b/c /etc a/b?x https://other.example/a/b a@c/b".split(' ') {
            assert_eq!(url(name), None, "{name}");
        }
        assert!(Map::default().repo("a/b", &[]).is_err());
    }
}
