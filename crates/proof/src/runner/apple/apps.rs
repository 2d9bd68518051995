//! The apps of a repository's Xcode projects, and its Swift packages.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use crashlane_schema::Platform;

use super::{
    as_folder, join,
    package::Package,
    project::{Kind, Product, Project},
    scheme::Scheme,
    simulator,
    xcode_plan::workspace_of,
};
use crate::{BuiltApp, RunnerKind, regex};

/// Those whose build files are among `paths`. A project or package with no app is a library.
pub fn apps(files: &Snapshot, paths: &[&str]) -> Result<Vec<BuiltApp>> {
    let mut projects = Vec::new();
    for path in paths.iter().filter_map(|path| path.strip_suffix("/project.pbxproj")) {
        match Project::read(files, path) {
            Ok(project) => projects.push(project),
            Err(error) => tracing::warn!("{error:#}; its apps are left out"),
        }
    }
    // Xcode finds the frameworks of a workspace's other projects without being told.
    let products = projects.iter().flat_map(|project| &project.products);
    let frameworks = products.filter(|product| product.kind == Kind::Framework);
    let mut frameworks = Vec::from_iter(frameworks.flat_map(|it| it.binaries.clone()));
    frameworks.extend(other_frameworks(files, paths)?);

    let mut apps = Vec::new();
    for project in &projects {
        let folder = as_folder(&join(&project.path, ".."));
        let mut own: Vec<BuiltApp> = Vec::new();
        let mut products =
            Vec::from_iter(project.products.iter().filter(|it| it.kind == Kind::App));
        // Where targets make the same app, the plainest name is the usual build's.
        products.sort_by_key(|product| (product.target.name.len(), &product.target.name));
        let mut made = Vec::new();
        for product in products.iter().filter(|it| !products.iter().any(|host| needs(host, it))) {
            let app = app(files, project, product, &frameworks, &folder)?;
            let identity = (product.platform, &product.bundle_ids);
            match made.iter().position(|other| *other == identity) {
                Some(same) if !product.bundle_ids.is_empty() => {
                    own[same].binaries.extend(app.binaries)
                }
                _ => {
                    made.push(identity);
                    own.push(app);
                }
            }
        }
        if own.is_empty()
            && let Some(first) = project.products.first()
        {
            let targets = project.products.iter().filter(|product| !product.target.is_test);
            own.push(BuiltApp {
                modules: targets.map(|product| product.target.name.clone()).collect(),
                ..BuiltApp::library(platform(first), &folder, Some(RunnerKind::Xcode))
            });
        }
        apps.extend(own);
    }
    for path in paths.iter().filter(|path| file_name(path) == "Package.swift") {
        let folder = path.trim_end_matches("Package.swift");
        let Some(package) = Package::read(files, folder)? else { continue };
        let targets = package.targets.into_iter().filter(|target| !target.is_test);
        apps.push(BuiltApp {
            modules: targets.map(|target| target.name).collect(),
            ..BuiltApp::library(Platform::Ios, folder, Some(RunnerKind::Swiftpm))
        });
    }
    Ok(apps)
}

/// Those that no project lists: the repository's own pods, dynamic packages and Kotlin frameworks.
fn other_frameworks(files: &Snapshot, paths: &[&str]) -> Result<Vec<String>> {
    let named = regex(r#"name:\s*"([^"]+)",\s*type:\s*\.dynamic|\bbaseName *= *"([^"]+)""#);
    let mut names = Vec::new();
    for path in paths {
        let name = file_name(path);
        names.extend(name.strip_suffix(".podspec").map(|pod| pod.replace('-', "_")));
        if name == "Package.swift" || name == "build.gradle.kts" {
            let text = files.text(path)?.unwrap_or_default();
            names.extend(named.captures_iter(&text).map(|it| it.extract::<1>().1[0].to_owned()));
        }
    }
    Ok(names)
}

fn needs(host: &Product, part: &Product) -> bool {
    host.target.needs.contains(&part.target.name)
}

fn platform(product: &Product) -> Platform {
    if product.platform == simulator::Platform::MacOs { Platform::Macos } else { Platform::Ios }
}

fn app(
    files: &Snapshot,
    project: &Project,
    product: &Product,
    frameworks: &[String],
    folder: &str,
) -> Result<BuiltApp> {
    let (mut parts, mut next) = (vec![product], 0);
    while let Some(&host) = parts.get(next) {
        let is_new = |part: &&Product| !parts.iter().any(|it| it.target.name == part.target.name);
        let more = project.products.iter().filter(|part| needs(host, part)).filter(is_new);
        let more = Vec::from_iter(more);
        parts.extend(more);
        next += 1;
    }
    let workspace = workspace_of(files, &project.path)?;
    let containers = Vec::from_iter(workspace.iter().chain([&project.path]).map(String::as_str));
    let mut testers = Vec::from_iter(project.products.iter().filter(|it| it.target.is_test));
    testers.retain(|tester| tester.platform == product.platform);
    testers.sort_by_key(|tester| !needs(tester, product));
    let scheme = match testers.first() {
        Some(tester) => {
            let shared = Scheme::running(files, &containers, &tester.target.name)?;
            Some(shared.first().map_or(&product.target.name, |scheme| &scheme.name).clone())
        }
        None => None,
    };
    Ok(BuiltApp {
        is_library: false,
        ids: product.bundle_ids.iter().filter(|id| !id.contains('$')).cloned().collect(),
        modules: parts.iter().map(|part| part.target.name.clone()).collect(),
        scheme,
        binaries: parts.iter().flat_map(|it| &it.binaries).chain(frameworks).cloned().collect(),
        ..BuiltApp::library(platform(product), folder, Some(RunnerKind::Xcode))
    })
}
