//! What to tell `xcodebuild`: the workspace, project or package, the scheme and the destination.

use anyhow::Result;
use crashlane_checkout::Snapshot;

use super::{
    Target, as_folder, join, package::Package, project::Project, scheme::Scheme,
    simulator::Platform,
};
use crate::{TestSettings, regex};

#[derive(Debug)]
pub struct Plan {
    pub container: Container,
    /// A package's is known only to `xcodebuild`.
    pub scheme: Option<Scheme>,
    pub test_target: Option<String>,
    pub destination: Destination,
    /// Whether a target of the container is known to compile the file that crashed.
    pub compiles_source: bool,
}

#[derive(Debug, PartialEq)]
pub enum Container {
    /// By its folder.
    Package(String),
    Project {
        path: String,
        workspace: Option<String>,
    },
}

#[derive(Debug, PartialEq)]
pub enum Destination {
    Simulator(Platform),
    /// A Mac's test bundle that needs no app, which `xctest` can run inside the sandbox.
    Bundle,
    /// As `-destination` takes it.
    Given(String),
}

impl Container {
    pub fn options(&self) -> Vec<&str> {
        match self {
            Self::Project { workspace: Some(path), .. } => vec!["-workspace", path],
            Self::Project { path, .. } => vec!["-project", path],
            Self::Package(_) => Vec::new(),
        }
    }
}

impl Plan {
    pub fn of_package(settings: &TestSettings, package: &Package) -> Self {
        let simulator = Destination::Simulator(package.simulator.unwrap_or(Platform::Ios));
        Self {
            container: Container::Package(package.root.clone()),
            scheme: settings.scheme.as_deref().map(Scheme::named),
            test_target: settings.test_target.clone(),
            destination: settings.destination.clone().map_or(simulator, Destination::Given),
            compiles_source: true,
        }
    }

    /// The plan for the file at `path`, or why there is none.
    pub fn of_project(
        settings: &TestSettings,
        files: &Snapshot,
        path: &str,
    ) -> Result<Result<Self, String>> {
        let project = match project_for(settings, files, path)? {
            Ok(project) => project,
            Err(cause) => return Ok(Err(cause)),
        };
        let workspace = match &settings.workspace {
            Some(workspace) => Some(join("", workspace)),
            None => workspace_of(files, &project.path)?,
        };
        let containers: Vec<&str> =
            workspace.iter().chain([&project.path]).map(String::as_str).collect();

        let mut choices = Vec::new();
        for product in project.testers(path) {
            let name = &product.target.name;
            if settings.test_target.as_ref().is_none_or(|wanted| wanted == name) {
                let is_wanted =
                    |it: &Scheme| settings.scheme.as_ref().is_none_or(|n| *n == it.name);
                let schemes = Scheme::running(files, &containers, name)?;
                choices.push((product, schemes.into_iter().find(is_wanted)));
            }
        }
        if settings.scheme.is_some() {
            choices.sort_by_key(|(_, scheme)| scheme.is_none());
        }
        let Some((product, shared)) = choices.into_iter().next() else {
            return Ok(Err(match &settings.test_target {
                Some(name) => format!(
                    "{} has no unit test target {name}. Correct `test_target`",
                    project.path
                ),
                None => format!("{} has no unit test target. Add one, with a test", project.path),
            }));
        };

        // Xcode makes a scheme for each product, which runs the tests that depend on it.
        let tested = product.target.needs.first().unwrap_or(&product.target.name);
        let unshared = || Scheme::named(settings.scheme.as_ref().unwrap_or(tested));
        let destination = match (&settings.destination, product.platform) {
            (Some(given), _) => Destination::Given(given.clone()),
            (None, Platform::MacOs) if product.is_hosted => Destination::Given(MAC.to_owned()),
            (None, Platform::MacOs) => Destination::Bundle,
            (None, platform) => Destination::Simulator(platform),
        };
        Ok(Ok(Self {
            container: Container::Project { path: project.path.clone(), workspace },
            scheme: Some(shared.unwrap_or_else(unshared)),
            test_target: Some(product.target.name.clone()),
            destination,
            compiles_source: project.compiles(path),
        }))
    }

    /// Where `xcodebuild` starts: empty, or ending in `/`.
    pub fn folder(&self) -> &str {
        match &self.container {
            Container::Package(root) => root,
            Container::Project { .. } => "",
        }
    }

    /// The test target for a new test of the file at `path`, as `files` declare it.
    pub fn tester(&self, files: &Snapshot, path: &str) -> Result<Option<Target>> {
        let name = self.test_target.as_deref();
        Ok(match &self.container {
            Container::Package(root) => {
                Package::read(files, root)?.and_then(|package| package.tester(name, path).cloned())
            }
            Container::Project { path: project, .. } => {
                // An older commit may have no such project.
                let products = Project::read(files, project).into_iter().flat_map(|it| it.products);
                products.map(|product| product.target).find(|it| Some(it.name.as_str()) == name)
            }
        })
    }
}

pub const MAC: &str = "platform=macOS";

/// One with unit tests that compiles `path`, or else the nearest with unit tests.
fn project_for(
    settings: &TestSettings,
    files: &Snapshot,
    path: &str,
) -> Result<Result<Project, String>> {
    let mut candidates: Vec<String> = match (&settings.project, &settings.workspace) {
        (Some(project), _) => vec![join("", project)],
        (None, Some(workspace)) => match members(files, &join("", workspace))? {
            none if none.is_empty() => {
                return Ok(Err(format!("`workspace` names {workspace}, which this commit lacks")));
            }
            members => members,
        },
        (None, None) => {
            let projects = files.paths()?.filter_map(|it| it.strip_suffix("/project.pbxproj"));
            projects.map(str::to_owned).collect()
        }
    };
    candidates.retain(|project| !project.ends_with("/Pods.xcodeproj"));

    let (mut projects, mut fault) = (Vec::new(), None);
    for candidate in &candidates {
        match Project::read(files, candidate) {
            Ok(project) => projects.push(project),
            Err(error) => fault = fault.or(Some(format!("{error:#}"))),
        }
    }
    let folder = |project: &Project| as_folder(&join(&project.path, ".."));
    let is_chosen = settings.project.is_some() || settings.workspace.is_some();
    // Any other project is a sample's or a dependency's.
    projects.retain(|it| is_chosen || it.compiles(path) || path.starts_with(&folder(it)));
    let best = projects.into_iter().max_by_key(|project| {
        (!project.testers(path).is_empty(), project.compiles(path), folder(project).len())
    });
    Ok(best.ok_or_else(|| {
        fault.unwrap_or_else(|| {
            format!(
                "no Swift package or committed Xcode project holds {path}. Set `package`, `project` \
                 or `workspace` in the app's `tests` table, and commit the project if it is generated"
            )
        })
    }))
}

/// A workspace that lists `project`, apart from the one inside every project.
pub fn workspace_of(files: &Snapshot, project: &str) -> Result<Option<String>> {
    let workspaces = files.paths()?.filter_map(|it| it.strip_suffix("/contents.xcworkspacedata"));
    for workspace in workspaces.filter(|path| !path.contains(".xcodeproj/")) {
        if members(files, workspace)?.iter().any(|member| member == project) {
            return Ok(Some(workspace.to_owned()));
        }
    }
    Ok(None)
}

fn members(files: &Snapshot, workspace: &str) -> Result<Vec<String>> {
    let text = files.text(&format!("{workspace}/contents.xcworkspacedata"))?.unwrap_or_default();
    let location = regex(r#""(?:group|container):([^"]+\.xcodeproj)""#);
    let folder = join(workspace, "..");
    Ok(location.captures_iter(&text).map(|found| join(&folder, &found[1])).collect())
}
