//! The order of the repositories, and the cycles that had to be cut to find one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::graph::Graph;

pub struct Order {
    /// Every repository that the fix could reach.
    pub repositories: Vec<usize>,
    /// By the repository that is used and its user: the cycle that this use closes.
    pub cut: HashMap<(usize, usize), Vec<usize>>,
}

/// The users of each repository, each with whether it has to wait. A list of pins need not: the
/// libraries that it pins may have to take the fix from it.
type Users = BTreeMap<usize, BTreeMap<usize, bool>>;

impl Order {
    pub fn of(graph: &Graph<'_>) -> Self {
        let mut users = Users::from([(graph.fixed, BTreeMap::new())]);
        for edge in &graph.edges {
            let must_wait = !edge.is_pin || graph.shippers.contains_key(&edge.user);
            users.entry(edge.user.0).or_default();
            for used in
                [edge.source.0, edge.publisher.0].into_iter().filter(|it| *it != edge.user.0)
            {
                *users.entry(used).or_default().entry(edge.user.0).or_default() |= must_wait;
            }
        }
        let roots = [graph.fixed].into_iter().chain(graph.edges.iter().map(|edge| edge.user.0));
        let cut = cycles(&users, roots, graph.fixed);
        for (used, users) in &mut users {
            users.retain(|user, _| *user != graph.fixed && !cut.contains_key(&(*used, *user)));
        }

        // How many each would rather wait for, and how many it must.
        let mut awaited = vec![[0_usize; 2]; graph.repositories.len()];
        for (user, must_wait) in users.values().flatten() {
            awaited[*user][usize::from(*must_wait)] += 1;
        }
        let rank = |it: usize, awaited: &[[usize; 2]]| {
            (
                awaited[it][1] > 0,
                it != graph.fixed,
                graph.repositories[it].is_app,
                awaited[it][0] > 0,
                it,
            )
        };
        let mut waiting: BTreeSet<_> = users.keys().map(|it| rank(*it, &awaited)).collect();
        let mut repositories = Vec::new();
        while let Some((.., next)) = waiting.pop_first() {
            repositories.push(next);
            for (&user, &must_wait) in &users[&next] {
                if waiting.remove(&rank(user, &awaited)) {
                    awaited[user][usize::from(must_wait)] -= 1;
                    waiting.insert(rank(user, &awaited));
                }
            }
        }
        Self { repositories, cut }
    }
}

/// Walks from the fix outwards. A use that leads back onto the way there closes a cycle.
fn cycles(
    users: &Users,
    roots: impl Iterator<Item = usize>,
    fixed: usize,
) -> HashMap<(usize, usize), Vec<usize>> {
    let (mut cut, mut depths) = (HashMap::new(), HashMap::<usize, usize>::new());
    for root in roots {
        if depths.contains_key(&root) {
            continue;
        }
        depths.insert(root, 0);
        let mut way = vec![(root, users[&root].iter())];
        while let Some((used, rest)) = way.last_mut() {
            let used = *used;
            let Some((&user, _)) = rest.find(|(_, must_wait)| **must_wait) else {
                way.pop();
                continue;
            };
            let from = |depth: usize| way[depth..].iter().map(|it| it.0);
            match depths.get(&user).copied() {
                Some(depth) if way.get(depth).is_some_and(|it| it.0 == user) => {
                    cut.insert((used, user), from(depth).collect());
                }
                Some(_) if user == fixed => {
                    cut.insert((used, user), [fixed].into_iter().chain(from(0)).collect());
                }
                Some(_) => {}
                None => {
                    depths.insert(user, way.len());
                    way.push((user, users[&user].iter()));
                }
            }
        }
    }
    cut
}
