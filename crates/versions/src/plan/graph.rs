//! The modules of all repositories, and the ways in which a fix could pass between them.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    rc::Rc,
};

use anyhow::{Context, Result, bail};

use super::Repository;
use crate::{Artifact, Build, Dependency, Form, Module, Pin, Role, Version};

/// A repository, and a module of it.
pub type Node = (usize, usize);

/// A version that has to change for `user` to get the fix that `source` holds.
pub struct Edge<'a> {
    pub source: Node,
    pub user: Node,
    /// What `version` is the version of, and who publishes that: `source`, or a list that pins it.
    pub artifact: &'a Artifact,
    pub publisher: Node,
    pub version: &'a Version,
    /// Whether `user` only lists it, and so can be published before it.
    pub is_pin: bool,
}

pub struct Graph<'a> {
    pub repositories: &'a [Repository],
    pub builds: &'a [Rc<Build>],
    pub fixed: usize,
    /// The modules that the fix changes.
    pub seeds: Vec<Node>,
    /// Those whose source would hold the fix if every bump could be made, nearest first.
    pub edges: Vec<Edge<'a>>,
    /// The modules of the same repository that ship each one.
    pub shippers: HashMap<Node, Vec<Node>>,
    /// Those that say so, and those that another repository uses.
    pub published: HashSet<Node>,
}

impl<'a> Graph<'a> {
    pub fn new(
        repositories: &'a [Repository],
        builds: &'a [Rc<Build>],
        fixed: &str,
        changed: &[&str],
    ) -> Result<Self> {
        let position = repositories.iter().position(|it| it.name == fixed);
        let fixed = position.with_context(|| format!("{fixed} is not among the repositories"))?;
        if let Err(cause) = &repositories[fixed].files {
            bail!("{} could not be read: {cause}", repositories[fixed].name);
        }
        let seeds = changed.iter().flat_map(|path| builds[fixed].holding(path));
        let seeds = BTreeSet::from_iter(seeds).into_iter().map(|module| (fixed, module)).collect();
        let (edges, shippers, published) = Default::default();
        let mut graph = Self { repositories, builds, fixed, seeds, edges, shippers, published };
        let index = Index::new(&graph);
        graph.mark_published(&index);
        let mut edges = Vec::new();
        for (repository, build) in builds.iter().enumerate() {
            let published =
                (0..build.modules.len()).filter(|it| graph.published.contains(&(repository, *it)));
            let mut live = build.needed_by(published);
            // A library's samples ship nothing, but all of an app does.
            if live.is_empty() {
                live.extend(0..build.modules.len());
            }
            for &module in &live {
                for &needed in &build.modules[module].needs {
                    graph
                        .shippers
                        .entry((repository, needed))
                        .or_default()
                        .push((repository, module));
                }
            }
            index.add_edges(&graph, repository, &live, &mut edges);
        }
        graph.edges = graph.downstream(edges);
        Ok(graph)
    }

    pub fn module(&self, (repository, module): Node) -> &'a Module {
        &self.builds[repository].modules[module]
    }

    pub fn name(&self, repository: usize) -> String {
        self.repositories[repository].name.clone()
    }

    fn nodes(&self) -> impl Iterator<Item = Node> + use<'a> {
        let builds = self.builds.iter().enumerate();
        builds.flat_map(|(index, build)| (0..build.modules.len()).map(move |it| (index, it)))
    }

    fn mark_published(&mut self, index: &Index<'a>) {
        for node in self.nodes() {
            let module = self.module(node);
            if module.is_published
                && !module.artifacts.is_empty()
                && !self.repositories[node.0].is_app
            {
                self.published.insert(node);
            }
            let used = module.dependencies.iter().map(|it| &it.artifact);
            let used = used.chain(module.pins.iter().map(|it| &it.artifact));
            self.published
                .extend(used.filter_map(|it| index.publisher(it)).filter(|it| it.0 != node.0));
        }
    }

    /// The edges that the fix could reach.
    fn downstream(&self, edges: Vec<Edge<'a>>) -> Vec<Edge<'a>> {
        let mut from = HashMap::<Node, Vec<Edge<'a>>>::new();
        for edge in edges {
            from.entry(edge.source).or_default().push(edge);
        }
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut waiting = VecDeque::from_iter(self.seeds.iter().copied());
        while let Some(node) = waiting.pop_front() {
            if seen.insert(node) {
                waiting.extend(self.shippers.get(&node).into_iter().flatten());
                let edges = from.remove(&node).unwrap_or_default();
                // The fixed library is released once, so nothing comes back to it.
                let onward =
                    edges.iter().filter(|it| it.user.0 != self.fixed || node.0 == self.fixed);
                waiting.extend(onward.map(|edge| edge.user));
                found.extend(edges);
            }
        }
        found
    }
}

struct Index<'a> {
    publishers: HashMap<&'a Artifact, Node>,
    /// The pins of each catalog by entry, and of each BOM by artifact.
    pins: HashMap<(Node, &'a str), Vec<&'a Pin>>,
}

impl<'a> Index<'a> {
    fn new(graph: &Graph<'a>) -> Self {
        let mut index = Self { publishers: HashMap::new(), pins: HashMap::new() };
        for node in graph.nodes().filter(|node| !graph.repositories[node.0].is_app) {
            let module = graph.module(node);
            for artifact in &module.artifacts {
                let known = index.publishers.entry(artifact).or_insert(node);
                if module.is_published && !graph.module(*known).is_published {
                    *known = node;
                }
            }
            for pin in &module.pins {
                let key = if pin.entry.is_empty() { &pin.artifact.name } else { &pin.entry };
                index.pins.entry((node, key)).or_default().push(pin);
            }
        }
        index
    }

    fn publisher(&self, artifact: &Artifact) -> Option<Node> {
        self.publishers.get(artifact).or_else(|| self.publishers.get(&artifact.common()?)).copied()
    }

    fn pins(&self, list: Node, key: &str) -> Vec<&'a Pin> {
        self.pins.get(&(list, key)).cloned().unwrap_or_default()
    }

    fn add_edges(
        &self,
        graph: &Graph<'a>,
        repository: usize,
        live: &BTreeSet<usize>,
        edges: &mut Vec<Edge<'a>>,
    ) {
        let build = &graph.builds[repository];
        let shipped = |module: usize| {
            build.modules[module].dependencies.iter().filter(|it| it.role != Role::Unshipped)
        };
        let all = || live.iter().flat_map(|module| shipped(*module));
        let mut platforms: Vec<(&Dependency, Node)> = Vec::new();
        let mut seen = HashSet::new();
        for platform in
            all().filter(|it| it.role == Role::Platform && seen.insert(&it.version.span))
        {
            platforms.extend(self.publisher(&platform.artifact).map(|list| (platform, list)));
        }
        let pins = live.iter().flat_map(|module| &build.modules[*module].pins);
        let versioned = all()
            .map(|it| (&it.artifact, &it.version))
            .chain(pins.map(|it| (&it.artifact, &it.version)));
        let versioned: HashSet<_> =
            versioned.filter(|it| it.1.form != Form::Managed).map(|it| it.0).collect();

        for &module in live {
            let user = (repository, module);
            let mut add =
                |used: &Artifact, artifact: &'a Artifact, version: &'a Version, is_pin| {
                    if let Some((source, publisher)) =
                        self.publisher(used).zip(self.publisher(artifact))
                        && (source.0 != repository || is_pin)
                    {
                        edges.push(Edge { source, user, artifact, publisher, version, is_pin });
                    }
                };
            for pin in
                build.modules[module].pins.iter().filter(|it| it.version.form != Form::Managed)
            {
                add(&pin.artifact, &pin.artifact, &pin.version, true);
            }
            for Dependency { artifact, version, role, entry } in shipped(module) {
                let publisher = self.publisher(artifact);
                if let Some(entry) = entry {
                    for pin in publisher.map(|list| self.pins(list, entry)).unwrap_or_default() {
                        match build.overriding(artifact, pin) {
                            Some(own) => add(&pin.artifact, &pin.artifact, own, false),
                            None => add(&pin.artifact, artifact, version, false),
                        }
                    }
                    continue;
                }
                // A BOM is bumped for what is taken from it. An enforced one would hold back the rest.
                let mut is_settled = versioned.contains(artifact);
                for (platform, list) in platforms.iter().filter(|_| *role != Role::Platform) {
                    let decides = version.form == Form::Managed;
                    if decides && !self.pins(*list, &artifact.name).is_empty() {
                        add(artifact, &platform.artifact, &platform.version, false);
                        is_settled = true;
                    }
                }
                let is_list = publisher.is_some_and(|it| !graph.module(it).pins.is_empty());
                let is_needed = match version.form {
                    Form::Managed => !is_settled,
                    Form::Strict => true,
                    _ => !(is_list && *role == Role::Platform),
                };
                if is_needed {
                    add(artifact, artifact, version, false);
                }
            }
        }
    }
}
