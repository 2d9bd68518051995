//! Which version of each library an app's commit ships, and the commit that this stands for.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    rc::Rc,
};

use anyhow::Result;
use crashlane_checkout::{Repo, Snapshot};
use crashlane_schema::{CommitId, version_order};

use crate::{Artifact, Build, Dependency, Form, Module, Pin, Role, Version, locks};

/// Of the commits that changed a version file, no more are searched.
const MOST_COMMITS: usize = 1000;
/// Of those whose file holds the number, no more are read whole.
const MOST_CANDIDATES: usize = 20;
/// A choice that has not settled by then goes round in circles.
const MOST_ROUNDS: usize = 20;

#[derive(Clone, Debug)]
pub struct Library {
    pub name: String,
    /// Its address or path, which gives a Swift package its identity.
    pub url: String,
    /// With its history and its tags.
    pub repo: Repo,
    /// Its target.
    pub head: CommitId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shipped {
    pub library: String,
    pub artifact: Artifact,
    /// The module's folder at the library's target: empty, or ending in `/`.
    pub folder: String,
    /// `None` if it is computed or a range, and no lock file says more.
    pub version: Option<String>,
    /// `None` if no tag and no commit gives the library that version.
    pub commit: Option<CommitId>,
}

/// Each artifact of `libraries` that `app` ships, directly or through others of them.
///
/// A lock file decides, then a version that the app forces, then the highest that any asks for.
pub fn shipped(app: &Snapshot, libraries: &[Library]) -> Result<Vec<Shipped>> {
    let mut resolver = Resolver { libraries, publishers: HashMap::new(), releases: HashMap::new() };
    for (index, library) in libraries.iter().enumerate() {
        for module in library.build_at(&library.head)?.modules {
            let each = module.artifacts.iter().map(|it| (it.clone(), (index, module.clone())));
            resolver.publishers.extend(each);
        }
    }
    let (build, locked) = (Rc::new(Build::read(app, "")?), locks::locked(app)?);
    let mut chosen = Choice::new();
    for _ in 0..MOST_ROUNDS {
        let asked = resolver.round(&build, &locked, &chosen)?;
        if asked == chosen {
            break;
        }
        chosen = asked;
    }
    let mut shipped = Vec::new();
    for (artifact, version) in chosen {
        let commit = resolver.release(&artifact, version.as_deref())?.map(|it| it.0);
        let (library, module) = &resolver.publishers[&artifact];
        let (library, folder) = (libraries[*library].name.clone(), module.folder.clone());
        shipped.push(Shipped { library, artifact, folder, version, commit });
    }
    Ok(shipped)
}

impl Library {
    /// The commit that `version` of `artifact` stands for: its tag, or the one that set the number.
    pub fn commit_of(&self, artifact: &Artifact, version: &str) -> Result<Option<CommitId>> {
        let head = self.build_at(&self.head)?;
        let Some(module) = head.publisher(artifact) else { return Ok(None) };
        Ok(self.release(module, artifact, version)?.map(|(commit, _)| commit))
    }

    fn build_at(&self, commit: &CommitId) -> Result<Build> {
        Build::read(&self.repo.snapshot(commit)?, &self.url)
    }

    /// `module` publishes `artifact` at the target.
    fn release(
        &self,
        module: &Module,
        artifact: &Artifact,
        version: &str,
    ) -> Result<Option<Release>> {
        let own_name = artifact.name.rsplit(':').next().unwrap_or_default().to_lowercase();
        let number = version.trim_start_matches('v');
        let mut tags = Vec::new();
        for (tag, commit) in self.repo.tags()? {
            let Some(prefix) = tag.strip_suffix(number) else { continue };
            let prefix = prefix.strip_suffix('v').unwrap_or(prefix).to_lowercase();
            let prefix = prefix.trim_end_matches(['-', '_', '/', '@']);
            let names =
                [&*own_name, "", "release", "releases", "version", &self.name.to_lowercase()];
            tags.extend(names.iter().position(|name| *name == prefix).map(|rank| (rank, commit)));
        }
        tags.sort_by_key(|(rank, _)| *rank);
        let written =
            |build: &Build| Some(build.publisher(artifact)?.version.as_ref()?.number()?.to_owned());
        let mut doubtful = None;
        for (_, commit) in tags {
            let build = Rc::new(self.build_at(&commit)?);
            // The tag may be another module's, or the number may have been given to the build.
            if written(&build).is_none_or(|own| own.trim_end_matches("-SNAPSHOT") == number) {
                return Ok(Some((commit, build)));
            }
            doubtful.get_or_insert((commit, build));
        }

        let usual = ["gradle.properties", "build.gradle", "build.gradle.kts"];
        let mut paths = BTreeSet::from_iter(module.version.iter().map(|it| it.span.path.clone()));
        paths.extend(
            usual.iter().flat_map(|name| [name.to_string(), format!("{}{name}", module.folder)]),
        );
        let paths = Vec::from_iter(paths.iter().map(String::as_str));
        let changes =
            self.repo.commits_changing(std::slice::from_ref(&self.head), &paths, MOST_COMMITS)?;
        let (mut candidates, mut held) = (0, Vec::new());
        for commit in changes.into_iter().rev().map(|commit| commit.id) {
            let mut lines = Vec::new();
            for path in &paths {
                let text = self.repo.text_at(&commit, path)?.unwrap_or_default();
                lines.extend(text.lines().filter(|it| it.contains(version)).map(String::from));
            }
            // Only a commit that changed a line with the number can have set it.
            if std::mem::replace(&mut held, lines) != held
                && !held.is_empty()
                && candidates < MOST_CANDIDATES
            {
                candidates += 1;
                let build = self.build_at(&commit)?;
                if written(&build).as_deref() == Some(version) {
                    return Ok(Some((commit, Rc::new(build))));
                }
            }
        }
        Ok(doubtful)
    }
}

type Release = (CommitId, Rc<Build>);
type Choice = BTreeMap<Artifact, Option<String>>;

struct Resolver<'a> {
    libraries: &'a [Library],
    /// The library and its module, at the target.
    publishers: HashMap<Artifact, (usize, Module)>,
    releases: HashMap<(Artifact, String), Option<Release>>,
}

/// Who has the last word on a version, the strongest last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Say {
    Asked,
    /// It may come to anything, so what others ask for says nothing.
    Open,
    Forced,
    Locked,
}

impl Resolver<'_> {
    fn release(&mut self, artifact: &Artifact, version: Option<&str>) -> Result<Option<Release>> {
        let (Some((library, module)), Some(version)) = (self.publishers.get(artifact), version)
        else {
            return Ok(None);
        };
        let key = (artifact.clone(), version.to_owned());
        if !self.releases.contains_key(&key) {
            let release = self.libraries[*library].release(module, artifact, version)?;
            self.releases.insert(key.clone(), release);
        }
        Ok(self.releases[&key].clone())
    }

    fn pins(&mut self, list: &Artifact, version: Option<&str>) -> Result<Vec<Pin>> {
        let release = self.release(list, version)?;
        Ok(release
            .and_then(|(_, build)| Some(build.publisher(list)?.pins.clone()))
            .unwrap_or_default())
    }

    /// What `modules` ask for, with the entries of published catalogs looked up.
    fn requests(
        &mut self,
        build: &Build,
        modules: BTreeSet<usize>,
    ) -> Result<Vec<(Artifact, Version, Role)>> {
        let mut requests = Vec::new();
        for module in modules.into_iter().map(|index| &build.modules[index]) {
            let pins = module.pins.iter().filter(|pin| pin.entry.is_empty());
            requests
                .extend(pins.map(|it| (it.artifact.clone(), it.version.clone(), Role::Constraint)));
            for Dependency { artifact, version, role, entry } in &module.dependencies {
                let Some(entry) = entry else {
                    requests.push((artifact.clone(), version.clone(), *role));
                    continue;
                };
                for pin in
                    self.pins(artifact, version.number())?.iter().filter(|it| it.entry == *entry)
                {
                    let version = build.overriding(artifact, pin).unwrap_or(&pin.version);
                    requests.push((pin.artifact.clone(), version.clone(), *role));
                }
            }
        }
        Ok(requests)
    }

    /// What is asked for if each library is at the version that was `chosen` for it.
    fn round(
        &mut self,
        app: &Rc<Build>,
        locked: &[(Artifact, String)],
        chosen: &Choice,
    ) -> Result<Choice> {
        let mut asked = HashMap::<Artifact, Vec<(Say, Option<String>)>>::new();
        let mut present = BTreeSet::new();
        let all = self.requests(app, (0..app.modules.len()).collect())?;
        let mut waiting = VecDeque::from_iter(all.into_iter().map(|request| (request, true)));
        for (artifact, number) in locked {
            asked.entry(artifact.clone()).or_default().push((Say::Locked, Some(number.clone())));
            // Gradle also locks what only the tests use.
            if artifact.ecosystem != crate::Ecosystem::Maven
                && self.publishers.contains_key(artifact)
            {
                present.insert(artifact.clone());
            }
        }
        while let Some(((artifact, version, role), is_apps)) = waiting.pop_front() {
            let is_known = |it: &Artifact| self.publishers.contains_key(it);
            let artifact =
                [Some(artifact.clone()), artifact.common()].into_iter().flatten().find(is_known);
            let Some(artifact) = artifact.filter(|_| role != Role::Unshipped) else { continue };
            let say = match version.form {
                Form::Managed => None,
                Form::Strict if is_apps => Some(Say::Forced),
                Form::Plain | Form::Strict => Some(Say::Asked),
                _ => Some(Say::Open),
            };
            let number = version.number().filter(|_| say != Some(Say::Open)).map(String::from);
            asked.entry(artifact.clone()).or_default().extend(say.map(|say| (say, number.clone())));
            let is_forced = say == Some(Say::Forced);
            if role == Role::Constraint
                || !(present.insert(artifact.clone()) || is_forced && role == Role::Platform)
            {
                continue;
            }
            let number = chosen.get(&artifact).cloned().unwrap_or(number);
            let Some((_, build)) = self.release(&artifact, number.as_deref())? else { continue };
            let own = build.modules.iter().position(|it| it.artifacts.contains(&artifact));
            let modules = build.needed_by(own.filter(|_| role == Role::Ships));
            for sibling in
                modules.iter().filter(|it| Some(**it) != own).map(|it| &build.modules[*it])
            {
                let each = sibling
                    .artifacts
                    .iter()
                    .filter_map(|it| Some((it.clone(), sibling.version.clone()?)));
                for (sibling, mut version) in each {
                    // Released together, from a version that only the build knew.
                    if let Some(number) = number.clone().filter(|_| {
                        own.is_some_and(|it| build.modules[it].version.as_ref() == Some(&version))
                    }) {
                        (version.form, version.span.text) = (Form::Plain, number);
                    }
                    waiting.push_back(((sibling, version, Role::Ships), false));
                }
            }
            let modules = modules.into_iter().chain(own).collect();
            for (artifact, mut version, inner) in self.requests(&build, modules)? {
                let is_enforced =
                    is_forced && role == Role::Platform && version.form == Form::Plain;
                if is_enforced {
                    version.form = Form::Strict;
                }
                waiting.push_back((
                    (artifact, version, inner),
                    is_enforced && inner == Role::Constraint,
                ));
            }
        }
        let strongest = |artifact: Artifact| {
            let all = asked.remove(&artifact).unwrap_or_default().into_iter();
            let best = all.max_by_key(|(say, number)| (*say, number.as_deref().map(version_order)));
            (artifact, best.and_then(|(_, number)| number))
        };
        Ok(present.into_iter().map(strongest).collect())
    }
}
