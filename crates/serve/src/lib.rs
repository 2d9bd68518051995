//! `crashlane serve`: webhooks that start work on one issue.
//!
//! It listens on one address, writes `.crashlane/inbox.db`, and starts child processes. It makes no
//! request, and once it listens it leaves the pipeline's database and lock alone, so no run can
//! delay an answer.
//!
//! A call comes through `listener` and `routes`. Its `signature` is checked, one of the `senders`
//! reads it, and the `inbox` stores it. The `worker` hands one job at a time to a `child`.

mod child;
mod inbox;
mod listener;
mod routes;
mod senders;
mod signature;
mod worker;

use std::{
    fs::{File, TryLockError},
    net::SocketAddr,
    process::Command,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use crashlane_pipeline::{Apps, Config};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

pub use crate::{child::do_job, inbox::forget};
use crate::{inbox::Inbox, senders::Sender, signature::Secret, worker::Worker};

/// Serves until SIGTERM or SIGINT. `child` makes the command that calls [`do_job`].
pub async fn serve(
    config: &Config,
    address: Option<SocketAddr>,
    child: impl Fn() -> Command + Send + 'static,
    on_listening: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<()> {
    config.check_database()?;
    let settings = config.serve_settings();
    let (secrets, apps) = (secrets()?, Apps::of(config)?);
    for gap in gaps(config, &secrets, &apps) {
        tracing::warn!("{gap}");
    }

    let folder = config.make_state_folder()?;
    let lock = File::create(folder.join("serve.lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another `crashlane serve` runs in this folder"),
        locked => locked.context("cannot lock .crashlane/serve.lock")?,
    }
    let inbox = Arc::new(Inbox::open(&folder, settings.clone())?);

    let address = address.unwrap_or(settings.listen);
    let socket = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    if !address.ip().is_loopback() {
        tracing::warn!("{address} is open to the network in plain HTTP; put TLS in front of it");
    }
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    on_listening(socket.local_addr()?)?;

    let seconds = |count: u32| Duration::from_secs(count.into());
    let (patience, grace) = (seconds(settings.read_seconds.get()), seconds(settings.grace_seconds));
    let worker = Worker::start(Arc::clone(&inbox), settings.clone(), child);
    let router = routes::router(secrets, apps, inbox, worker.thread(), patience);
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let connections = listener::accept_until(stop, socket, router, patience).await;

    tracing::info!("stopping: work under way has {} seconds to finish", grace.as_secs());
    let stopped = tokio::task::spawn_blocking(worker.stop_within(grace));
    // An answer that is only waiting for the disk gets out even if there is no grace.
    let _ = tokio::time::timeout(grace.max(seconds(1)), connections.join_all()).await;
    Ok(stopped.await?)
}

/// Why [`serve`] would not start, or else what it would warn of. None if no secret of its is set.
pub fn examine(config: &Config) -> Option<Result<Vec<String>>> {
    let is_on = Sender::ALL.into_iter().any(|sender| Secret::from_env(sender).is_some());
    is_on.then(|| Ok(gaps(config, &secrets()?, &Apps::of(config)?)))
}

/// What a sender that is on cannot do.
fn gaps(config: &Config, secrets: &[Secret], apps: &Apps) -> Vec<String> {
    let mut gaps = Vec::new();
    for secret in secrets {
        match secret.sender {
            Sender::Firebase => gaps.extend(apps.without_firebase_id().map(|name| {
                format!("{name}: Firebase Alerts cannot reach it; set `firebase_app_id`")
            })),
            Sender::Slack if !config.has_slack() => gaps.push(
                "Slack will hear of no result: set SLACK_WEBHOOK_URL, or SLACK_BOT_TOKEN and `channel`"
                    .to_owned(),
            ),
            _ => {}
        }
    }
    gaps
}

fn secrets() -> Result<Vec<Secret>> {
    let secrets = Sender::ALL.into_iter().filter_map(Secret::from_env);
    let secrets = secrets.collect::<Result<Vec<_>>>()?;
    ensure!(
        !secrets.is_empty(),
        "serve needs a secret to check its callers by; set one of {}",
        Sender::ALL.map(Sender::variable).join(", ")
    );
    Ok(secrets)
}
