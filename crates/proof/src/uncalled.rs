//! Which of a fix's functions its new tests seem not to reach. It goes by names, not by coverage.

use std::collections::BTreeSet;

use crashlane_checkout::syntax::{Function, SourceFile};
use crashlane_schema::Location;

use crate::source::change::{Change, FileChange};

/// `ran` are the places that the reproduction is known to have passed through.
pub fn uncalled<'a>(change: &'a Change, ran: impl Iterator<Item = &'a Location>) -> Vec<String> {
    let mut named: BTreeSet<&str> =
        ran.filter_map(|place| place.function.as_deref()?.rsplit('.').next()).collect();
    for (source, file) in sources(change.test_files()) {
        named.extend(file.changed_functions().iter().flat_map(|it| source.tokens(it.node)));
    }
    let mut unreached: Vec<_> = sources(change.app_files())
        .flat_map(|(source, _)| source.functions().into_iter().map(move |it| (source, it)))
        .collect();
    loop {
        let reached: Vec<_> = unreached.extract_if(.., |(_, it)| is_named(it, &named)).collect();
        if reached.is_empty() {
            break;
        }
        named.extend(reached.iter().flat_map(|(source, it)| source.tokens(it.node)));
    }
    let changed = change.app_files().flat_map(FileChange::changed_functions);
    let uncalled = changed.filter(|it| !is_named(it, &named)).map(|it| it.qualified_name());
    Vec::from_iter(uncalled.collect::<BTreeSet<_>>())
}

fn sources<'a>(
    files: impl Iterator<Item = &'a FileChange>,
) -> impl Iterator<Item = (&'a SourceFile, &'a FileChange)> {
    files.filter_map(|file| Some((file.new.as_ref()?, file)))
}

fn is_named(function: &Function<'_>, named: &BTreeSet<&str>) -> bool {
    // Swift calls an initializer by its type's name.
    let made = function.types.last().filter(|_| function.name == "init");
    named.contains(function.name) || made.is_some_and(|name| named.contains(name))
}

#[cfg(test)]
mod tests {
    use crashlane_checkout::Repo;
    use crashlane_schema::LineBasis;
    use crashlane_testkit::git::TestRepo;

    use super::*;

    #[test]
    fn a_function_is_reached_by_a_new_test_the_stack_or_another_that_is() {
        let cart = |n: u8| {
            format!(
                "class Cart {{ int total() {{ return sum(); }} int sum() {{ return {n}; }}
                 int draw() {{ return {n}; }} int clear() {{ return {n}; }} }}"
            )
        };
        let (path, test_path) = ("src/main/java/Cart.java", "src/test/java/CartTest.java");
        let test =
            |more| format!("class CartTest {{ @Test void old() {{ cart.clear(); }} {more} }}");
        let work = TestRepo::default();
        let before = work.write(path, cart(0)).write(test_path, test("")).commit("Before");
        let new_test = test("@Test void totals() { cart.total(); }");
        let after = work.write(path, cart(1)).write(test_path, new_test).commit("After");
        let repo = Repo::open(work.path()).unwrap();
        let [before, after] = [before, after].map(|commit| repo.snapshot(&commit).unwrap());

        let function = Some("Cart.draw".into());
        let site =
            Location { path: path.into(), line: 2, function, line_basis: LineBasis::Carried };
        let change = Change::between(&before, &after).unwrap();
        assert_eq!(uncalled(&change, [&site].into_iter()), ["Cart.clear"]);
    }
}
