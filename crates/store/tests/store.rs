use crashlane_schema::{Failure, Payload, Proposed, RunId, Stage, StepKind};
use crashlane_store::{Progress, Store};
use crashlane_testkit::samples;
use serde_json::{Value, json};

fn payload(body: Proposed) -> Payload<Proposed> {
    let time = std::time::UNIX_EPOCH.try_into().expect("the epoch is a time");
    Payload::new(RunId::starting_at(time), time, Value::Null, body)
}

#[test]
fn a_crash_goes_from_waiting_to_proposed_and_a_proposal_is_never_forgotten() {
    let store = Store::in_memory().unwrap();
    let proposed = payload(samples::proposed());
    let analysed = payload(Proposed { proposal: None, ..samples::proposed() });
    let key = proposed.body.triage.key();
    assert_eq!(store.progress(&key).unwrap(), Progress::Waiting);

    store.finish(&analysed).unwrap();
    assert!(store.progress(&key).unwrap().is_analysed_on(&analysed.body.repro.basis));

    let failure = Failure {
        stage: Stage::Pr,
        app: Some(key.app.clone()),
        crash: Some(key.crash.clone()),
        message: "No.".to_owned(),
    };
    store.fail(&proposed.run, &failure).unwrap();
    assert_eq!(store.progress(&key).unwrap(), Progress::Failed);

    store.finish(&proposed).unwrap();
    store.finish(&analysed).unwrap();
    assert_eq!(store.progress(&key).unwrap(), Progress::Proposed);
    assert_eq!(store.outcome(&key).unwrap().as_ref(), Some(&proposed));
    assert_eq!(store.payloads::<Proposed>(&proposed.run).unwrap(), [analysed, proposed]);
}

#[tokio::test]
async fn the_journal_answers_a_finished_step_and_only_a_finished_one() {
    let store = Store::in_memory().unwrap();
    let journal = |attempt: &str| store.journal(samples::triage().key(), attempt.to_owned());
    let (request, reordered) = (json!({ "a": 1, "b": 2 }), json!({ "b": 2, "a": 1 }));

    assert!(
        journal("one")
            .step::<u8>(StepKind::Model, &request, async { anyhow::bail!("down") })
            .await
            .is_err()
    );
    assert_eq!(
        journal("one")
            .step_if(StepKind::Model, &request, async { Ok(1) }, |_| false)
            .await
            .unwrap(),
        1
    );
    assert_eq!(journal("one").step(StepKind::Model, &request, async { Ok(2) }).await.unwrap(), 2);
    assert_eq!(journal("one").step(StepKind::Model, &reordered, async { Ok(3) }).await.unwrap(), 2);
    assert_eq!(journal("two").step(StepKind::Model, &request, async { Ok(4) }).await.unwrap(), 4);
}

#[test]
fn several_processes_may_create_the_database_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new.db");
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                Store::open(&path).unwrap().finish(&payload(samples::proposed())).unwrap()
            });
        }
    });
    assert_eq!(Store::open(&path).unwrap().crashes().unwrap().len(), 1);
}

fn files_in(folder: &std::path::Path) -> Vec<std::ffi::OsString> {
    let entries = std::fs::read_dir(folder).expect("the folder is there");
    entries.map(|entry| entry.expect("it can be listed").file_name()).collect()
}

#[test]
fn a_reader_keeps_its_moment_while_a_writer_goes_on_and_one_plain_file_is_left() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.db");
    let writer = Store::open(&path).unwrap();
    let reader = Store::read_only(&path).unwrap();

    writer.finish(&payload(samples::proposed())).unwrap();
    assert!(reader.crashes().unwrap().is_empty() && reader.proposals(None).unwrap().is_empty());
    assert!(reader.finish(&payload(samples::proposed())).is_err());
    drop(reader);

    let unfinished = rusqlite::Connection::open(&path).unwrap();
    unfinished.execute_batch("BEGIN EXCLUSIVE; DELETE FROM ledger").unwrap();
    assert_eq!(Store::read_only(&path).unwrap().crashes().unwrap().len(), 1);
    drop((unfinished, writer));

    assert_eq!(files_in(folder.path()), ["state.db"]);
    assert_eq!(Store::read_only(&path).unwrap().crashes().unwrap().len(), 1);
    assert_eq!(files_in(folder.path()), ["state.db"]);
}

#[test]
fn a_database_from_a_newer_release_is_refused_untouched_even_if_that_was_killed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("newer.db");
    let newer = rusqlite::Connection::open(&path).unwrap();
    newer.execute_batch("PRAGMA journal_mode = wal; PRAGMA user_version = 999").unwrap();
    newer
        .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .unwrap();
    drop(newer);
    let bytes = || ["db", "db-wal"].map(|end| std::fs::read(path.with_extension(end)).unwrap());
    let before = bytes();

    for open in [Store::open, Store::read_only, Store::upgraded] {
        let error = format!("{:#}", open(&path).err().unwrap());
        assert!(
            error.contains("a newer crashlane wrote it") && !error.contains("aside"),
            "{error}"
        );
        assert_eq!(bytes(), before);
    }
}
