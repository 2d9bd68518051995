//! Gradle: each library is published to a private Maven folder, which its dependants then get.
//!
//! An included build would not do: it cannot stand for a catalog, and it makes every repository
//! use one version of Gradle and of the Android plugin.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use crashlane_checkout::{file_name, is_test_path, syntax::is_jvm_source};
use crashlane_store::turn::{self, Need};
use crashlane_versions::{Artifact, Build, Ecosystem, Role, pattern};

use super::{Member, Stocked, Tested, Yard, not_built};
use crate::{
    End, Rig, RunnerKind, TestRun,
    bench::Bench,
    downloads::fetch,
    planted,
    runner::{Invocation, Selection, junit},
    site::Site,
};

/// In the build's folder.
const FOLDER: &str = ".crashlane-libraries";
const SCRIPT: &str = include_str!("libraries.gradle");
/// For all of one library's files.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Shelf {
    /// The artifacts whose code the fix changes.
    fixed: BTreeSet<Artifact>,
    /// The class files that the fixed sources may compile to, one a line.
    classes: String,
    versions: BTreeMap<Artifact, String>,
    /// By path in the Maven folder.
    files: BTreeMap<String, Vec<u8>>,
    /// What the dependants of each library that could not be built are told.
    missing: BTreeMap<String, Tested>,
}

impl Shelf {
    pub fn new(library: &Member<'_>) -> Result<Self> {
        let (files, build) = (library.files, Build::read(library.files, "")?);
        let changes = files.repo().snapshot(library.head)?.changes_to(files)?;
        let code = changes.iter().filter(|it| is_jvm_source(&it.path) && !is_test_path(&it.path));
        let mut classes = String::new();
        for path in code.clone().map(|change| &change.path) {
            let text = files.text(path)?.unwrap_or_default();
            let package = pattern!(r"(?m)^\s*package\s+([\w.]+)").captures(&text);
            let folder = package.map(|it| it[1].replace('.', "/") + "/").unwrap_or_default();
            let name = file_name(path).split('.').next().unwrap_or_default();
            classes += &format!("{folder}{name}.class\n{folder}{name}Kt.class\n");
        }
        let modules = code.flat_map(|change| build.holding(&change.path));
        let mut fixed =
            BTreeSet::from_iter(modules.flat_map(|it| build.modules[it].artifacts.clone()));
        // Once the fix is merged, nothing tells its module from the others.
        if fixed.is_empty() {
            fixed.extend(released(library).into_keys());
        }
        Ok(Self { fixed, classes, ..Self::default() })
    }

    pub async fn publish(&mut self, yard: &Yard<'_>, library: &Member<'_>) -> Result<()> {
        let (name, versions) = (&library.step.repository, released(library));
        let built = match self.lack(library) {
            _ if versions.is_empty() => return Ok(()),
            Some(lack) => Err(lack),
            None => self.built(yard, library, &versions).await?.map_err(|why| match why {
                Tested::NotBuilt { reason, output } => Tested::NotBuilt {
                    reason: format!("{name} could not be built for it: {reason}"),
                    output,
                },
                other => other,
            }),
        };
        match built {
            Ok(files) => {
                self.files.extend(files);
                self.versions.extend(versions);
            }
            Err(why) => drop(self.missing.insert(name.clone(), why)),
        }
        Ok(())
    }

    pub async fn test(&self, yard: &Yard<'_>, member: &Member<'_>) -> Result<Tested> {
        if let Some(lack) = self.lack(member) {
            return Ok(lack);
        }
        let paths = self.test_files(member)?;
        let Some(first) = paths.first() else {
            return Ok(not_built("No module that uses the library has unit tests."));
        };
        let rig = match yard.rig(member, RunnerKind::Gradle, first)? {
            Ok(rig) => rig,
            Err(why) => return Ok(why),
        };
        let root = build_root(&rig, member, first)?;
        let paths = Vec::from_iter(paths.iter().copied().filter(|it| it.starts_with(&root)));
        let stocked = self.stock(member, &root)?;
        let bench = Bench::new(&rig, yard.journal, member.head, stocked.files.clone(), rig.timeout);
        let own = member.files.repo().snapshot(member.head)?;
        let is_built = |run: &TestRun| run.end == End::Exited(0);
        yard.compare((&rig, member.head), bench.with_options(options()), (own, &paths), is_built)
            .await
    }

    fn lack(&self, member: &Member<'_>) -> Option<Tested> {
        member.step.after.iter().find_map(|name| self.missing.get(name).cloned())
    }

    /// One test file of each module that may ship a library of the shelf.
    fn test_files<'a>(&self, member: &Member<'a>) -> Result<Vec<&'a str>> {
        let build = Build::read(member.files, "")?;
        let uses_library = |module: &usize| {
            let mut all = build.modules[*module].dependencies.iter();
            all.any(|it| {
                it.role != Role::Unshipped
                    && (self.versions.contains_key(&it.artifact)
                        || member.step.bumps.iter().any(|bump| bump.artifact == it.artifact))
            })
        };
        let is_on_device = |path: &str| {
            ["/androidTest", "InstrumentedTest/", "DeviceTest/"].iter().any(|it| path.contains(it))
        };
        let mut by_module = BTreeMap::new();
        for path in member
            .files
            .paths()?
            .filter(|it| is_jvm_source(it) && is_test_path(it) && !is_on_device(it))
        {
            if let Some(module) = build.holding(path).first() {
                by_module.entry(*module).or_insert(path);
            }
        }
        by_module.retain(|module, _| build.needed_by([*module]).iter().any(uses_library));
        Ok(by_module.into_values().collect())
    }

    fn stock(&self, member: &Member<'_>, root: &str) -> Result<Stocked> {
        let row = |(artifact, version)| {
            format!("{artifact}:{version}:{}\n", self.fixed.contains(artifact))
        };
        let list: String = self.versions.iter().map(row).collect();
        let own = [("libraries", &*list), ("classes", &self.classes), ("init.gradle", SCRIPT)];
        let own = own.map(|(name, text)| (name.to_owned(), text.into()));
        let maven = self.files.iter().map(|(path, bytes)| (format!("maven/{path}"), bytes.clone()));
        let added = maven.chain(own).map(|(path, bytes)| (format!("{root}{FOLDER}/{path}"), bytes));
        Stocked::new(member, added.collect())
    }

    /// The files that `library` publishes for `versions`.
    async fn built(
        &self,
        yard: &Yard<'_>,
        library: &Member<'_>,
        versions: &BTreeMap<Artifact, String>,
    ) -> Result<Result<BTreeMap<String, Vec<u8>>, Tested>> {
        let build = Build::read(library.files, "")?;
        let is_released = |artifact| versions.contains_key(artifact);
        let module = build.modules.iter().find(|it| it.artifacts.iter().any(is_released));
        // A catalog has no code, and any such name finds its build.
        let path = format!("{}src/main/java/Any.java", module.map_or("", |it| &it.folder));
        let rig = match yard.rig(library, RunnerKind::Gradle, &path)? {
            Ok(rig) => rig,
            Err(why) => return Ok(Err(why)),
        };
        let root = build_root(&rig, library, &path)?;
        let gradle = |task: &str, options: Vec<String>| Invocation {
            folder: root.clone(),
            program: "gradle".to_owned(),
            args: ["--offline", "--console=plain", task]
                .map(String::from)
                .into_iter()
                .chain(options)
                .collect(),
            reports: Vec::new(),
        };
        let publish = gradle("publishAllPublicationsToCrashlaneRepository", options());
        let (stocked, own) =
            (self.stock(library, &root)?, library.files.repo().snapshot(library.head)?);
        let _machine = turn::take(Need::Machine).await;
        let attempt = async || -> Result<_> {
            let mut site = Site::open(&rig, library.head, &stocked.files, &[], rig.timeout)?;
            let (end, console) = site.run(&publish).await?;
            Ok((site, TestRun::new(end, junit::Report::default(), console)))
        };
        let downloads = rig.runner.downloads();
        if let Some(command) = downloads.map(|it| it.command_for_tool(&own)).transpose()?.flatten()
        {
            fetch(&rig, library.head, &own, &command).await?;
        }
        let (mut site, mut run) = attempt().await?;
        if let Some(downloads) =
            downloads.filter(|it| run.end != End::Exited(0) && it.are_missed_by(&run))
        {
            drop(site);
            let command = downloads.command_for(gradle("assemble", Vec::new()));
            let trouble = fetch(&rig, library.head, &own, &command).await?.trouble;
            (site, run) = attempt().await?;
            run.console.extend(trouble);
        }
        let unbuilt = |reason| Tested::NotBuilt { reason, output: run.words_on([].iter()) };
        if run.end != End::Exited(0) {
            return Ok(Err(unbuilt("publishing it with `maven-publish` failed.".to_owned())));
        }
        Ok(collect(&site, &format!("{root}{FOLDER}/out/"), versions)?.map_err(unbuilt))
    }
}

/// Why the script kept a test from running, if it did.
pub fn refusal(run: &TestRun) -> Option<String> {
    let rest = run.console.split_once("crashlane: its tests would use ")?.1.lines().next()?;
    Some(format!("Its tests would use {}", rest.chars().take(200).collect::<String>()))
}

/// What the build left in `out` for `versions`, or why that is of no use.
///
/// Some that share the number may never be published. A dependant that needs one fails to resolve.
fn collect(
    site: &Site<'_>,
    out: &str,
    versions: &BTreeMap<Artifact, String>,
) -> Result<Result<BTreeMap<String, Vec<u8>>, String>> {
    let (checkout, mut files, mut allowance) = (site.checkout(), BTreeMap::new(), MOST_BYTES);
    for (artifact, version) in versions {
        let (group, name) = artifact.name.split_once(':').unwrap_or_default();
        let folder = globset::escape(&format!("{out}{}/{name}", group.replace('.', "/")));
        let patterns = ["", "-android", "-jvm"]
            .map(|it| format!("{folder}{it}/{}/*", globset::escape(version)));
        for path in junit::find(&checkout, &patterns)? {
            let name = path.strip_prefix(&checkout)?;
            let bytes = match planted::read(&checkout, name, allowance) {
                Ok(bytes) => bytes,
                Err(error) => return Ok(Err(format!("{artifact} cannot be read: {error}."))),
            };
            allowance -= bytes.len() as u64;
            files.insert(name.strip_prefix(out)?.to_string_lossy().into_owned(), bytes);
        }
    }
    Ok(match versions.first_key_value().filter(|_| files.is_empty()) {
        Some((artifact, version)) => {
            Err(format!("its build does not publish {artifact}:{version}."))
        }
        None => Ok(files),
    })
}

fn released(library: &Member<'_>) -> BTreeMap<Artifact, String> {
    let releases = library.step.releases.iter();
    let all = releases.flat_map(|it| it.artifacts.iter().map(|name| (name.clone(), it.to.clone())));
    all.filter(|(artifact, _)| artifact.ecosystem == Ecosystem::Maven).collect()
}

fn build_root(rig: &Rig, member: &Member<'_>, path: &str) -> Result<String> {
    Ok(rig.runner.invocation(&Selection::ModulesOf(&[path]), member.files)?.folder)
}

/// Locks and checksums know only the old versions, and the checkout is thrown away.
fn options() -> Vec<String> {
    let script = format!("{FOLDER}/init.gradle");
    let options = ["--write-locks", "--dependency-verification=off", "--no-configuration-cache"];
    options.into_iter().chain(["--init-script", &script]).map(String::from).collect()
}
