//! From a crash to an app that no longer has it, on real git, Gradle and Gitea.

use std::{
    path::PathBuf,
    process::{Command, Output},
    thread,
};

use crashlane_testkit::{forge::TestForge, gitea::Gitea, installed};
use tempfile::TempDir;

use super::diamond::{Diamond, NAMES, model, steps};
use crate::support::{assert_says, shop::Bug};

/// The team's own Gradle, whose home also holds the Maven repository that it publishes to.
struct Gradle {
    installation: PathBuf,
    home: TempDir,
}

impl Gradle {
    fn command(&self) -> Command {
        let mut command = Command::new(self.installation.join("bin/gradle"));
        command.env("GRADLE_USER_HOME", self.home.path());
        command
    }

    /// On the forge's main branch.
    fn run(&self, team: &Diamond, name: &str, task: &str) -> Output {
        let shelf = format!("-Pshelf={}/shelf", self.home.path().display());
        let folder = team.check_out(name, "main").path();
        self.command().current_dir(folder).args(["--offline", "-q", &shelf, task]).output().unwrap()
    }

    fn publish(&self, team: &Diamond, name: &str) {
        let output = self.run(team, name, "publish");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Gradle {
    fn drop(&mut self) {
        _ = self.command().arg("--stop").output();
    }
}

#[test]
fn a_cascade_merged_and_published_in_order_stops_the_crash_and_a_second_takes_the_next_version() {
    let team = Diamond::hosted(|_, _| {
        let gitea = Gitea::start();
        let url = gitea.clone_url();
        (Box::new(gitea), url)
    });
    let installation = installed("CRASHLANE_TEST_GRADLE", "gradle/bin/gradle");
    let gradle = Gradle { installation, home: tempfile::tempdir().unwrap() };
    NAMES[..3].iter().for_each(|name| gradle.publish(&team, name));
    let crashed = gradle.run(&team, "till", "run").stderr;
    assert_says(String::from_utf8_lossy(&crashed), "at shop.Cart.discount");

    // Two machines that share only the forge. The second has no Gradle.
    let (machines, model) = ([Bug::Coupon, Bug::LastPrice].map(|bug| team.machine(bug)), model());
    let tools = format!("toolchains = [{:?}]\nfetch = false", gradle.installation);
    team.configure(machines[0].path(), &tools);
    thread::scope(|scope| {
        for machine in &machines {
            let call = team.call_in(machine.path(), &["run"]).model(&model);
            scope.spawn(|| call.run().expect(0));
        }
    });
    let [first, second] = machines.each_ref().map(|machine| team.cascade_in(machine.path()));
    let numbers = [
        ["cart 1.2.4 open", "cart 1.2.5 open"],
        ["basket 2.0.1 open", "basket 2.0.2 open"],
        ["wallet 3.1.1 open", "wallet 3.1.2 open"],
        ["till open", "till open"],
    ];
    for (index, expected) in numbers.iter().enumerate() {
        let mut taken = [&first, &second].map(|cascade| steps(cascade).remove(index));
        taken.sort();
        assert_eq!(taken, *expected);
    }
    let built = [&first, &second].map(|cascade| &cascade["steps"][3]["build"]["result"]);
    assert_eq!(built, ["passed", "not_built"], "{first:#}");

    let pulls = team.pulls();
    assert!(pulls.iter().all(|both| both.len() == 2 && both.iter().all(|pull| pull.draft)));
    let own = |index: usize| pulls[index].iter().find(|it| first["steps"][index]["url"] == it.url);
    let drafts = [0, 1, 2, 3].map(|index| own(index).unwrap());
    super::assert_linked_in_order(drafts);
    assert_says(&drafts[0].body, "Built and tested against the patched library. 1 test passed.");
    assert_says(&drafts[0].body, "Not built against the patched library. No module");

    for (name, draft) in NAMES.into_iter().zip(drafts) {
        team.forge(name).merge(draft.number);
        if name != "till" {
            gradle.publish(&team, name);
        }
    }
    assert_says(String::from_utf8_lossy(&gradle.run(&team, "till", "run").stdout), "To pay: 0");
    team.call_in(machines[0].path(), &["run"]).run().expect(0);
    let merged = steps(&first).into_iter().map(|step| step.replace("open", "merged"));
    assert_eq!(steps(&team.cascade_in(machines[0].path())), Vec::from_iter(merged));
}
