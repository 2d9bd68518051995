//! Runs a delegate inside the proof's sandbox, with the network open so that it reaches its model.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use crashlane_agent::delegate::{Exit, Host, Launch};
use crashlane_proof::{End, Errand, OnlineSandbox, SandboxSettings, Scratch};

use crate::Config;

pub struct SandboxHost {
    settings: SandboxSettings,
    private: Vec<PathBuf>,
}

impl SandboxHost {
    pub fn new(config: &Config) -> Self {
        let apps = config.repository_names().filter_map(|name| config.app(name).ok());
        let repositories = apps.filter_map(|app| app.path().map(PathBuf::from));
        let private = repositories.chain([config.folder.clone()]).collect();
        Self { settings: config.settings.sandbox.clone(), private }
    }
}

#[async_trait(?Send)]
impl Host for SandboxHost {
    fn folder(&self) -> Result<Box<dyn AsRef<Path>>> {
        Ok(Box::new(Scratch::new()?))
    }

    async fn run(&self, launch: Launch) -> Result<Exit> {
        let sandbox = OnlineSandbox::find(&self.settings, &self.private);
        let Launch { folder, program, args, env, input, readable, limit } = launch;
        let errand = Errand {
            folder,
            program,
            args,
            env: env.into_iter().map(|(name, value)| (name, value.into())).collect(),
            input: input.into_bytes(),
            // Codex and Gemini CLI are Node scripts.
            tools: vec!["node".to_owned()],
            readable,
            writable: Vec::new(),
            limit,
        };
        let finished = sandbox.map_err(|why| anyhow!(why.0))?.run(errand).await?;
        let status = match finished.end {
            End::Exited(status) => Some(status),
            End::TimedOut { .. } => None,
        };
        Ok(Exit { status, stdout: finished.stdout, stderr: finished.stderr })
    }
}
