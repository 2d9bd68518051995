use std::{io, process::ExitCode};

use anyhow::{Context as _, Result, ensure};
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use crashlane_pipeline::{Pipeline, Run};
use crashlane_queue::terminal;
use crashlane_schema::{Body, Patched, Payload, Stage};
use serde_json::Value;

use super::{Context, status};
use crate::{
    ending::{self, ResultArgs},
    log,
    output::{print_line, report},
};

/// Run one stage, from payloads on standard input to payloads on standard output
///
/// `run` is `fetch`, `follow`, `classify`, `repro`, `patch`, `pr` and `queue`, piped together.
/// `pr` also decides the lane, unless `decide` comes before it.
#[derive(Args)]
pub struct StageArgs {
    #[arg(value_name = "NAME", value_parser = stage_parser())]
    pub stage: Stage,
    #[command(flatten)]
    pub ending: ResultArgs,
}

fn stage_parser() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(Stage::ALL.iter().map(|stage| stage.as_str()))
        .try_map(|name| serde_json::from_value(name.into()))
}

pub async fn cmd_stage(context: Context, args: &StageArgs) -> Result<ExitCode> {
    let stage = args.stage;
    ensure!(
        stage == Stage::Queue || args.ending.result.is_none(),
        "only `stage queue` ends a run; give --result to that"
    );
    let pipeline = Pipeline::open(context.config, &context.assets)?;
    if stage == Stage::Fetch {
        let run = Run::starting_at(context.now);
        log::set_run(&run.id);
        emit(Some(pipeline.fetch(&run).await?))?;
        return Ok(status(pipeline.has_failed()));
    }

    let (mut count, mut has_refused) = (0, false);
    for json in serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter() {
        count += 1;
        let place = format!("standard input, payload {count}");
        let json: Value = json.with_context(|| {
            format!("{place} is not JSON; pipe in the output of the stage before")
        })?;
        json["run"].as_str().and_then(|run| run.parse().ok()).iter().for_each(log::set_run);
        if let Err(error) = process(&pipeline, stage, json).await {
            pipeline.store().ensure_room(&format!("{error:#}"))?;
            report(&format!("{place}: {error:#}"));
            has_refused = true;
        }
    }
    // Later stages get nothing on a quiet night; these always get a batch.
    ensure!(
        count > 0 || !matches!(stage, Stage::Follow | Stage::Classify | Stage::Repro),
        "standard input holds no payload; pipe in the output of the stage before"
    );

    if stage == Stage::Queue {
        let run = pipeline.last_run(context.now)?;
        ending::watch(&pipeline, &run);
        pipeline.send_queue(&run).await?;
        let queue = pipeline.queue()?;
        context.output.print(&queue, |style| terminal(&queue, style))?;
    }
    Ok(status(has_refused || pipeline.has_failed()))
}

async fn process(pipeline: &Pipeline, stage: Stage, json: Value) -> Result<()> {
    match stage {
        Stage::Fetch => Ok(()),
        Stage::Follow => {
            let crashes = Payload::from_json(json)?;
            pipeline.follow(&crashes).await?;
            emit(Some(crashes))
        }
        Stage::Classify => emit(Some(pipeline.classify(&Payload::from_json(json)?).await?)),
        Stage::Repro => {
            let batch = Payload::from_json(json)?;
            for triage in pipeline.take_up(&batch)? {
                emit(pipeline.repro(&Run::of(&batch), triage, None).await?)?;
            }
            Ok(())
        }
        Stage::Patch => emit(pipeline.patch(Payload::from_json(json)?).await?),
        Stage::Decide => emit(pipeline.decide(Payload::from_json(json)?).await?),
        Stage::Pr if json["schema"] == Patched::SCHEMA => {
            match pipeline.decide(Payload::from_json(json)?).await? {
                Some(decided) => emit(pipeline.propose(decided).await?),
                None => Ok(()),
            }
        }
        Stage::Pr => emit(pipeline.propose(Payload::from_json(json)?).await?),
        Stage::Queue => pipeline.receive(&Payload::from_json(json)?),
    }
}

fn emit<B: Body>(payload: Option<Payload<B>>) -> Result<()> {
    payload.map_or(Ok(()), |payload| print_line(&payload.to_json()?.to_string()))
}
