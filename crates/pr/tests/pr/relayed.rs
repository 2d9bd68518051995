//! What GitLab's and Gitea's clients must survive between themselves and the forge.

use crashlane_pr::{Forge, ForgeSettings, connect};
use crashlane_schema::ProposalStatus;
use crashlane_testkit::{
    forge::TestForge,
    relay::{Mishap, Relay},
};

use crate::{
    every_forge::{description, found},
    shop::Shop,
};

/// A client for `host` with other settings than its own.
pub fn client(host: &dyn TestForge, settings: &str) -> anyhow::Result<Box<dyn Forge>> {
    let settings: ForgeSettings = toml::from_str(settings)?;
    let env = host.env();
    connect(&settings, settings.token(&|name| Some(env.iter().find(|it| it.0 == name)?.1.clone()))?)
}

/// `site` is the host's `http://HOST:PORT`.
pub async fn nothing_is_lost_doubled_or_leaked(host: &dyn TestForge, site: &str) {
    let [(variable, token)] = host.env().try_into().unwrap();
    let (relay, elsewhere) = (Relay::start(site), Relay::start(site));
    let mut shop = Shop::on(host, "relayed");
    shop.forge = Some(client(host, &host.settings().replace(site, relay.url())).unwrap());

    let mishaps = [
        (Mishap::Unauthorized, format!("set {variable} to a token that has not expired")),
        (Mishap::RateLimit(3600), "429, Too Many Requests; the next run tries again".into()),
        (Mishap::Redirect(elsewhere.url().into()), "update the forge's `repo`".into()),
    ];
    for (mishap, words) in mishaps {
        relay.fail_once(mishap);
        let error = shop.failure().await;
        assert!(error.contains(&words) && !error.contains(&token), "{error}");
        assert_eq!(relay.take_passages().len(), 1);
    }
    assert!(elsewhere.take_passages().is_empty());
    assert_eq!(host.pulls(), []);

    relay.fail_once(Mishap::LostAnswer);
    let proposal = shop.publish().await.unwrap();
    assert_eq!(proposal.status, ProposalStatus::Open);
    let passages = relay.take_passages();
    let writes = passages.iter().filter(|passage| passage.method == "POST");
    let opens = |path: &str| path.ends_with("/pulls") || path.ends_with("/merge_requests");
    assert_eq!(writes.filter(|write| opens(&write.path)).count(), 1);
    assert!(passages.iter().all(|passage| !passage.path.contains(&token)));

    let forge = shop.forge();
    let pull = found(forge, &proposal.branch).await;
    let twin = crashlane_pr::Draft {
        branch: &proposal.branch,
        base: "main",
        description: &description("Twin", ""),
    };
    let error = format!("{:#}", forge.open_draft(&twin).await.unwrap_err());
    assert!(error.contains("answered 409") && error.contains("already exists"), "{error}");

    // A rate limit is no reason to give up on a reviewer.
    relay.fail_once(Mishap::RateLimit(3600));
    forge.request_review(&pull, &["@reviewer".into()]).await.unwrap_err();

    let mut comments = forge.comments(&pull).await.unwrap();
    relay.fail_once(Mishap::RateLimit(0));
    forge.comment(&pull, "Waited").await.unwrap();
    relay.fail_once(Mishap::LostAnswer);
    forge.comment(&pull, "Unanswered").await.unwrap_err();
    comments.extend(["Waited".into(), "Unanswered".into()]);
    let [seen] = host.pulls().try_into().unwrap();
    assert_eq!((seen.draft, seen.comments), (true, comments));

    assert_eq!(forge.find_ticket("[7b1e]").await.unwrap(), None);
    relay.fail_once(Mishap::LostAnswer);
    forge.open_ticket(&description("Cart [7b1e]", "Why")).await.unwrap_err();
    let [ticket] = host.tickets().try_into().unwrap();
    assert_eq!(forge.find_ticket("[7b1e]").await.unwrap(), Some(ticket.url));
}
