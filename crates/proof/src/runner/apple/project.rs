//! An Xcode project's targets, read from its `project.pbxproj`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use crashlane_checkout::Snapshot;
use serde::Deserialize;
use serde_json::Value;

use super::{Target, as_folder, join, openstep, simulator::Platform, testers};

pub struct Project {
    /// Ending in `.xcodeproj`.
    pub path: String,
    pub products: Vec<Product>,
}

/// A target, with where its tests would run.
pub struct Product {
    pub target: Target,
    pub platform: Platform,
    /// Whether its tests are loaded into a running app.
    pub is_hosted: bool,
    pub kind: Kind,
    /// What its binary is called in each configuration, a release's first. `$` marks a variable.
    pub binaries: Vec<String>,
    /// Likewise.
    pub bundle_ids: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    App,
    Framework,
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Archive {
    objects: BTreeMap<String, Object>,
    root_object: String,
}

/// The fields of every kind of object that matters here. Most hold the ids of others.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    isa: String,
    name: String,
    path: String,
    source_tree: String,
    children: Vec<String>,
    main_group: String,
    project_dir_path: String,
    product_type: String,
    build_phases: Vec<String>,
    files: Vec<String>,
    file_ref: String,
    dependencies: Vec<String>,
    target: String,
    file_system_synchronized_groups: Vec<String>,
    exceptions: Vec<String>,
    membership_exceptions: Vec<String>,
    build_configuration_list: String,
    build_configurations: Vec<String>,
    base_configuration_reference: String,
    build_settings: HashMap<String, Value>,
}

impl Project {
    pub fn read(files: &Snapshot, path: &str) -> Result<Self> {
        let file = format!("{path}/project.pbxproj");
        let text = files.text(&file)?.with_context(|| format!("this commit has no {file}"))?;
        let archive: Archive =
            openstep::parse(&text).with_context(|| format!("{file} is damaged"))?;
        let root = archive.objects.get(&archive.root_object);
        let root = root.with_context(|| format!("{file} has no root object"))?;
        let paths = archive.paths(root, &join(&join(path, ".."), &root.project_dir_path));
        let targets = archive.objects.iter().filter(|(_, object)| object.isa == "PBXNativeTarget");
        let products = targets.map(|(id, target)| archive.product(id, target, root, &paths));
        Ok(Self { path: path.to_owned(), products: products.collect() })
    }

    pub fn compiles(&self, path: &str) -> bool {
        self.products.iter().any(|product| product.target.compiles(path))
    }

    /// Its unit tests, the likeliest to test the file at `path` first.
    pub fn testers(&self, path: &str) -> Vec<&Product> {
        let targets: Vec<&Target> = self.products.iter().map(|product| &product.target).collect();
        let product =
            |target: &Target| self.products.iter().find(|it| it.target.name == target.name);
        testers(&targets, path).into_iter().filter_map(product).collect()
    }
}

impl Archive {
    fn all<'a>(&'a self, ids: &'a [String]) -> impl Iterator<Item = &'a Object> {
        ids.iter().filter_map(|id| self.objects.get(id))
    }

    /// The place in the repository of each file and group, by id.
    fn paths<'a>(&'a self, root: &'a Object, folder: &str) -> HashMap<&'a str, String> {
        let mut paths = HashMap::new();
        let mut pending = vec![(root.main_group.as_str(), folder.to_owned())];
        while let Some((id, parent)) = pending.pop() {
            let Some(object) = self.objects.get(id).filter(|_| !paths.contains_key(id)) else {
                continue;
            };
            let path = match object.source_tree.as_str() {
                "<group>" => join(&parent, &object.path),
                "SOURCE_ROOT" => join(folder, &object.path),
                _ => continue,
            };
            pending.extend(object.children.iter().map(|child| (child.as_str(), path.clone())));
            paths.insert(id, path);
        }
        paths
    }

    fn product(
        &self,
        id: &str,
        object: &Object,
        root: &Object,
        paths: &HashMap<&str, String>,
    ) -> Product {
        let needs: Vec<&Object> =
            self.all(&object.dependencies).filter_map(|it| self.objects.get(&it.target)).collect();
        let phases = self.all(&object.build_phases).filter(|it| it.isa == "PBXSourcesBuildPhase");
        let sources = phases.flat_map(|phase| self.all(&phase.files));
        let mut target = Target {
            name: object.name.clone(),
            is_test: object.product_type.ends_with("bundle.unit-test"),
            needs: needs.iter().map(|target| target.name.clone()).collect(),
            files: sources.filter_map(|file| paths.get(file.file_ref.as_str()).cloned()).collect(),
            ..Target::default()
        };

        let is_synchronized =
            |(_, it): &(_, &Object)| it.isa == "PBXFileSystemSynchronizedRootGroup";
        for (group_id, group) in self.objects.iter().filter(is_synchronized) {
            let Some(folder) = paths.get(group_id.as_str()) else { continue };
            let sets = self.all(&group.exceptions).filter(|set| set.target == id);
            let named = sets.flat_map(|set| &set.membership_exceptions).map(|it| join(folder, it));
            // An exception takes a file out of the folder's own target, or adds it to another.
            if object.file_system_synchronized_groups.contains(group_id) {
                target.folders.push(as_folder(folder));
                target.excluded.extend(named);
            } else {
                target.files.extend(named);
            }
        }

        // Tests run where their host does. An app may hold another platform's, such as a watch's.
        let hosts = if target.is_test { needs.as_slice() } else { &[] };
        let owners = [&[object], hosts, &[root]].concat();
        let platform_by =
            |key| owners.iter().find_map(|owner| Platform::of_sdks(self.setting(owner, key)?));
        // The SDK may be set in an `.xcconfig` file, which is not read.
        let is_for_mac = || {
            let has = |key| owners.iter().any(|owner| self.setting(owner, key).is_some());
            has("MACOSX_DEPLOYMENT_TARGET") && !has("IPHONEOS_DEPLOYMENT_TARGET")
        };
        let own = |key| Platform::of_sdks(self.setting(object, key).filter(|_| !target.is_test)?);
        let platform = (own("SDKROOT").or_else(|| own("SUPPORTED_PLATFORMS")))
            .or_else(|| platform_by("SDKROOT"))
            .or_else(|| platform_by("SUPPORTED_PLATFORMS"))
            .unwrap_or(if is_for_mac() { Platform::MacOs } else { Platform::Ios });
        let is_hosted = match self.setting(object, "TEST_HOST") {
            Some(host) => !host.is_empty(),
            None => needs.iter().any(|target| target.product_type.ends_with(".application")),
        };
        let kind = match object.product_type.rsplit("product-type.").next() {
            Some("application") => Kind::App,
            Some("framework" | "library.dynamic") => Kind::Framework,
            _ => Kind::Other,
        };
        let mut binaries = self.values(object, root, "PRODUCT_NAME");
        if binaries.is_empty() {
            binaries.push("$(PRODUCT_NAME)".to_owned());
        }
        binaries.extend(self.values(object, root, "EXECUTABLE_NAME"));
        let bundle_ids = self.values(object, root, "PRODUCT_BUNDLE_IDENTIFIER");
        Product { target, platform, is_hosted, kind, binaries, bundle_ids }
    }

    /// A target's setting in each configuration, a release's first, with its name filled in.
    fn values(&self, target: &Object, root: &Object, key: &str) -> Vec<String> {
        let of = |owner: &Object| {
            let list = self.objects.get(&owner.build_configuration_list);
            Vec::from_iter(list.into_iter().flat_map(|it| self.all(&it.build_configurations)))
        };
        let mut configurations = of(target);
        // An `.xcconfig` file of the target's would win over the project.
        let is_open = |it: &&Object| {
            !it.build_settings.contains_key(key) && it.base_configuration_reference.is_empty()
        };
        if configurations.iter().all(is_open) {
            configurations = of(root);
        }
        configurations.sort_by_key(|it| (it.name != "Release", !it.name.contains("Release")));
        let identifier = target.name.replace(|c: char| !c.is_alphanumeric(), "_");
        let mut values = Vec::new();
        for value in configurations.iter().filter_map(|it| it.build_settings.get(key)?.as_str()) {
            let value = (value.replace("$(TARGET_NAME)", &target.name))
                .replace("${TARGET_NAME}", &target.name)
                .replace("$(TARGET_NAME:c99extidentifier)", &identifier);
            if !values.contains(&value) {
                values.push(value);
            }
        }
        values
    }

    fn setting<'a>(&'a self, owner: &Object, key: &str) -> Option<&'a str> {
        let list = self.objects.get(&owner.build_configuration_list)?;
        self.all(&list.build_configurations).find_map(|it| it.build_settings.get(key)?.as_str())
    }
}
