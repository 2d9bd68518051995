//! Pipelines, their jobs and their logs.

use serde_json::{Value, json};

use super::{
    Quirk,
    project::{Answer, Project, WEB_URL, not_found, text},
};

/// A job's id is its pipeline's times this, plus its place there.
const JOBS_APART: usize = 1000;

pub struct Pipeline {
    id: usize,
    /// Its merge request.
    iid: usize,
    head: String,
    /// The head, or its merge into the target branch.
    sha: String,
    reference: String,
    status: &'static str,
    jobs: Vec<Job>,
}

#[derive(Clone)]
pub struct Job {
    pub kind: JobKind,
    pub name: String,
    pub status: &'static str,
    pub log: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum JobKind {
    Required,
    AllowedToFail,
    /// Another service's report, whose `log` is only a description.
    External,
}

impl Pipeline {
    fn json(&self) -> Value {
        json!({
            "id": self.id,
            "sha": self.sha,
            "ref": self.reference,
            "status": self.status,
            "web_url": format!("{WEB_URL}/pipelines/{}", self.id),
        })
    }
}

impl Project {
    pub fn run_pipeline(&mut self, head: &str, status: &'static str, jobs: Vec<Job>) {
        let has_merged_results = self.has(Quirk::MergedResults);
        let request = self.requests.iter_mut().rfind(|it| it.shown.head_commit == head).unwrap();
        request.diff_head = Some(head.into());
        let (iid, base) = (request.shown.number, &request.shown.base);
        let (sha, reference) = if has_merged_results {
            let tree = self.repo.git(&["merge-tree", "--write-tree", base, head]);
            let merge =
                self.repo.git(&["commit-tree", "-p", base, "-p", head, "-m", "Merge", &tree]);
            (merge, format!("refs/merge-requests/{iid}/merge"))
        } else {
            (head.into(), request.shown.head.clone())
        };
        let id = self.pipelines.len() + 1;
        self.pipelines.push(Pipeline { id, iid, head: head.into(), sha, reference, status, jobs });
    }

    pub fn report_job(&mut self, head: &str, job: Job) {
        let earlier = self.pipelines.iter().rfind(|pipeline| pipeline.head == head);
        let mut jobs = earlier.map_or(Vec::new(), |pipeline| pipeline.jobs.clone());
        jobs.retain(|earlier| earlier.name != job.name);
        jobs.push(job);
        let has_job = |status: &&str| jobs.iter().any(|job| job.status == *status);
        let status = ["running", "failed", "success", "skipped"].into_iter().find(has_job);
        self.run_pipeline(head, status.unwrap(), jobs);
    }

    /// The last to have run, even if the branch has moved on. One with no jobs had a bad file.
    pub fn head_pipeline(&self, iid: usize) -> Value {
        let whole = |pipeline: &Pipeline| {
            let mut json = pipeline.json();
            json["yaml_errors"] =
                pipeline.jobs.is_empty().then_some("jobs config is invalid").into();
            json
        };
        self.pipelines.iter().rfind(|pipeline| pipeline.iid == iid).map(whole).into()
    }

    pub fn list_pipelines(&self, query: &Value) -> Answer {
        if self.has(Quirk::NoPipelines) {
            return (403, json!({ "message": "403 Forbidden" }));
        }
        let pipelines = self.pipelines.iter().rev().filter(|it| query["sha"] == it.sha);
        (200, pipelines.map(Pipeline::json).collect())
    }

    pub fn statuses(&self, sha: &str, query: &Value) -> Answer {
        let id = text(query, "pipeline_id").parse::<usize>().ok();
        let is_wanted = |it: &&Pipeline| it.sha == sha && id.is_none_or(|id| id == it.id);
        let mut statuses = Vec::new();
        for pipeline in self.pipelines.iter().filter(is_wanted) {
            for (id, job) in (pipeline.id * JOBS_APART..).zip(&pipeline.jobs) {
                let is_external = job.kind == JobKind::External;
                statuses.push(json!({
                    "id": id,
                    "name": job.name,
                    "status": job.status,
                    "allow_failure": job.kind == JobKind::AllowedToFail,
                    "target_url": is_external.then_some("https://ci.example/builds/1"),
                    "description": is_external.then_some(&job.log),
                }));
            }
        }
        (200, statuses.into())
    }

    /// The log as a runner writes it, with the job's own output in the middle.
    pub fn trace(&self, id: usize) -> Answer {
        let Job { kind, log, .. } = &self.pipelines[id / JOBS_APART - 1].jobs[id % JOBS_APART];
        let section = |name: &str, text: &str| {
            format!(
                "section_start:1767776400:{name}\r\x1b[0K{text}\nsection_end:1767776401:{name}\r\x1b[0K"
            )
        };
        let trace = [
            section("get_sources", "Getting source"),
            section("step_script", &format!("\x1b[32;1m$ ./run-tests\x1b[0;m\n{log}")),
            section("upload_artifacts_on_failure", "Uploading artifacts"),
        ];
        if *kind == JobKind::External { not_found("Job") } else { (200, trace.concat().into()) }
    }
}
