//! Follows the fix along the bumps that can be made, and numbers each release on the way.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use anyhow::{Result, ensure};
use crashlane_schema::version_order;

use super::{
    Claim, Left, Reason, Release,
    graph::{Edge, Graph, Node},
    order::Order,
};
use crate::{Artifact, Form, Span, apple, number::is_number};

type Numbers<'n> = dyn FnMut(&Claim<'_>) -> Result<String> + 'n;

pub struct Spread<'a> {
    graph: &'a Graph<'a>,
    /// What each written version of each repository is the version of.
    uses: HashMap<(usize, &'a Span), BTreeSet<&'a str>>,
    /// The modules whose own version each is.
    owners: HashMap<(usize, &'a Span), Vec<Node>>,
    /// By repository and own version. `None` if that cannot be bumped.
    numbered: HashMap<(usize, Option<&'a Span>), Option<usize>>,
    /// What else each written version is for, by the release that it is to take.
    sharers: HashMap<(usize, &'a Span, usize), Vec<String>>,
    /// Each with its repository.
    pub releases: Vec<(usize, Release)>,
    /// The modules that hold the fix, each with its release.
    pub reached: HashMap<Node, Option<usize>>,
    /// By edge, for those that the fix got to.
    pub outcomes: HashMap<usize, Result<(), Reason>>,
    /// The modules that get the fix with no edit, as a range on the way admits its release.
    pub floating: HashSet<Node>,
    /// Own versions that cannot be bumped.
    pub left: Vec<Left>,
}

impl<'a> Spread<'a> {
    pub fn through(graph: &'a Graph<'a>, order: &Order, number: &mut Numbers<'_>) -> Result<Self> {
        let mut spread = Self::new(graph);
        // What is taken from a list waits until the list has it.
        let mut after = HashMap::<(Node, Node), Vec<usize>>::new();
        for (index, edge) in graph.edges.iter().enumerate() {
            after.entry((edge.source, edge.publisher)).or_default().push(index);
        }
        let mut waiting = VecDeque::from_iter(graph.seeds.iter().map(|seed| (*seed, *seed)));
        while let Some((source, node)) = waiting.pop_front() {
            if !spread.reached.contains_key(&node) {
                let release = spread.release(node, number)?;
                spread.reached.insert(node, release);
                waiting.push_back((node, node));
                waiting
                    .extend(graph.shippers.get(&node).into_iter().flatten().map(|it| (*it, *it)));
            }
            let Some(release) = spread.reached[&node] else { continue };
            for index in after.remove(&(source, node)).unwrap_or_default() {
                let edge = &graph.edges[index];
                if edge.version.admits(&spread.releases[release].1.to) {
                    spread.floating.insert(edge.user);
                    continue;
                }
                let outcome = spread.judge(edge, release, order);
                waiting.extend(outcome.is_ok().then_some((source, edge.user)));
                spread.outcomes.insert(index, outcome);
            }
        }
        spread.float_onward();
        Ok(spread)
    }

    /// What uses a floating module has nothing to bump either.
    fn float_onward(&mut self) {
        let mut users = self.graph.shippers.clone();
        self.graph.edges.iter().for_each(|it| users.entry(it.source).or_default().push(it.user));
        let mut waiting = Vec::from_iter(self.floating.drain());
        while let Some(node) = waiting.pop() {
            if !self.reached.contains_key(&node) && self.floating.insert(node) {
                waiting.extend(users.remove(&node).unwrap_or_default());
            }
        }
    }

    fn new(graph: &'a Graph<'a>) -> Self {
        let (uses, owners, numbered, releases, reached, outcomes, left) = Default::default();
        let (sharers, floating) = Default::default();
        let mut this = Self {
            graph,
            uses,
            owners,
            numbered,
            sharers,
            releases,
            reached,
            outcomes,
            floating,
            left,
        };
        for (repository, build) in graph.builds.iter().enumerate() {
            let mut uses =
                Vec::from_iter(build.mentions.iter().map(|(name, span)| (&**name, span)));
            for (index, module) in build.modules.iter().enumerate() {
                uses.extend(
                    module.dependencies.iter().map(|it| (&*it.artifact.name, &it.version.span)),
                );
                uses.extend(module.pins.iter().map(|it| (&*it.artifact.name, &it.version.span)));
                if let Some(own) = &module.version {
                    this.owners
                        .entry((repository, &own.span))
                        .or_default()
                        .push((repository, index));
                }
            }
            if graph.repositories[repository].is_app {
                uses.extend(build.version_names.iter().map(|span| ("the app", span)));
            }
            for (name, span) in uses {
                this.uses.entry((repository, span)).or_default().insert(name);
            }
        }
        this
    }

    fn release(&mut self, node: Node, number: &mut Numbers<'_>) -> Result<Option<usize>> {
        let (graph, repository) = (self.graph, node.0);
        if !graph.published.contains(&node) {
            return Ok(None);
        }
        let place = graph.module(node).version.as_ref().map(|version| &version.span);
        if let Some(known) = self.numbered.get(&(repository, place)) {
            return Ok(*known);
        }
        let name = graph.name(repository);
        let index = match self.unnumbered(node)? {
            Ok(mut release) => {
                let (artifact, current) = (&release.artifacts[0], &*release.from);
                let to = number(&Claim { repository: &name, artifact, current })?;
                ensure!(
                    is_number(&to),
                    "{name} is at {current}, so its next version cannot be {to}"
                );
                release.to = to;
                self.releases.push((repository, release));
                Some(self.releases.len() - 1)
            }
            Err(reason) => {
                let place = place.cloned();
                self.left.push(Left {
                    repository: name,
                    artifact: None,
                    place,
                    wanted: None,
                    reason,
                });
                None
            }
        };
        self.numbered.insert((repository, place), index);
        Ok(index)
    }

    /// The release of a published module and of all that share its version.
    fn unnumbered(&self, node: Node) -> Result<Result<Release, Reason>> {
        let graph = self.graph;
        let Some(version) = &graph.module(node).version else {
            return Ok(Err(Reason::Unpublished));
        };
        let from = match (version.number(), &graph.repositories[node.0].files) {
            (Some(number), _) => number.to_owned(),
            (None, Ok(files)) if version.form == Form::Tag => {
                match apple::latest_tag(files.repo())? {
                    Some(tag) => tag,
                    None => return Ok(Err(Reason::Unpublished)),
                }
            }
            _ => return Ok(Err(Reason::Computed)),
        };
        let owners = &self.owners[&(node.0, &version.span)];
        let artifacts_of = |published: bool| {
            let owners = owners.iter().filter(move |it| graph.published.contains(it) == published);
            owners.flat_map(|it| graph.module(*it).artifacts.iter().cloned())
        };
        let artifacts = Vec::from_iter(BTreeSet::from_iter(artifacts_of(true)));
        let all =
            Vec::from_iter(BTreeSet::from_iter(artifacts_of(true).chain(artifacts_of(false))));
        let place = (version.form != Form::Tag).then(|| version.span.clone());
        let release = Release { artifacts, from, to: String::new(), place };
        let others = self.others(node.0, &version.span, &all);
        Ok(if others.is_empty() { Ok(release) } else { Err(Reason::Shared(others)) })
    }

    /// What `span` versions besides `artifacts`, which are sorted, and their plugins.
    fn others(&self, repository: usize, span: &Span, artifacts: &[Artifact]) -> Vec<String> {
        let is_released = |name: &str| {
            let wanted = Artifact::maven(name);
            let has = |it: &Artifact| artifacts.binary_search(it).is_ok();
            has(&wanted)
                || wanted.common().is_some_and(|it| has(&it))
                || artifacts.iter().any(|it| match it.name.split_once(':') {
                    Some((group, _)) => name == group,
                    None => name == it.name,
                })
        };
        let uses = self.uses.get(&(repository, span)).into_iter().flatten();
        uses.filter(|name| !is_released(name)).map(|name| (*name).to_owned()).collect()
    }

    /// Whether the version of `edge` can be set to that of the release at `index`.
    fn judge(&mut self, edge: &Edge<'a>, index: usize, order: &Order) -> Result<(), Reason> {
        let (repository, span, release) =
            (edge.user.0, &edge.version.span, &self.releases[index].1);
        let cycle = [edge.source.0, edge.publisher.0]
            .into_iter()
            .find_map(|it| order.cut.get(&(it, repository)));
        if let Some(cycle) = cycle {
            return Err(Reason::Cycle(cycle.iter().map(|it| self.graph.name(*it)).collect()));
        }
        if edge.publisher.0 == repository && release.place.as_ref() == Some(span) {
            return Ok(());
        }
        let current = match edge.version.number() {
            Some(number) => version_order(number),
            None if matches!(edge.version.form, Form::Range | Form::UpToMajor) => {
                return Err(Reason::Range);
            }
            None => return Err(Reason::Computed),
        };
        if current > version_order(&release.to).max(version_order(&release.from)) {
            return Err(Reason::Ahead);
        }
        if current >= version_order(&release.to) {
            return Ok(());
        }
        if repository == self.graph.fixed && edge.publisher.0 != repository {
            let names = [repository, edge.publisher.0].map(|it| self.graph.name(it));
            return Err(Reason::Cycle(names.to_vec()));
        }
        let key = (repository, span, index);
        if !self.sharers.contains_key(&key) {
            self.sharers.insert(key, self.others(repository, span, &release.artifacts));
        }
        let mut others = self.sharers[&key].clone();
        if self.owners.contains_key(&(repository, span)) {
            others.push(self.graph.name(repository));
        }
        if others.is_empty() { Ok(()) } else { Err(Reason::Shared(others)) }
    }

    /// The repositories that the fix gets to.
    pub fn repositories(&self) -> HashSet<usize> {
        self.reached.keys().map(|node| node.0).chain([self.graph.fixed]).collect()
    }

    /// The release that `edge` is to take, if that was numbered.
    pub fn wanted(&self, edge: &Edge<'_>) -> Option<&Release> {
        Some(&self.releases[(*self.reached.get(&edge.publisher)?)?].1)
    }
}
