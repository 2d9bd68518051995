//! A private Maven repository: files over HTTP, behind a login.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::IntoResponse,
};
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::server::Server;

pub struct FakeRepository {
    server: Server,
    requests: Arc<Mutex<Vec<String>>>,
}

impl FakeRepository {
    pub const USER: &str = "builder";
    pub const PASSWORD: &str = "repo-pass-7c1e94";

    /// Serves each path from the first of `folders` that has it. `public/` needs no login.
    pub fn start(folders: Vec<PathBuf>) -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        let login = STANDARD.encode(format!("{}:{}", Self::USER, Self::PASSWORD));
        let serve = move |method: Method, uri: Uri, headers: HeaderMap| async move {
            let path = uri.path().trim_start_matches('/');
            let is_known = headers
                .get(header::AUTHORIZATION)
                .is_some_and(|given| *given == format!("Basic {login}"));
            let file = folders.iter().find_map(|folder| fs::read(folder.join(path)).ok());
            let response = match file {
                _ if !is_known && !path.starts_with("public/") => {
                    let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"maven\"")];
                    (StatusCode::UNAUTHORIZED, challenge).into_response()
                }
                Some(bytes) => bytes.into_response(),
                None => StatusCode::NOT_FOUND.into_response(),
            };
            log.lock().unwrap().push(format!("{} {method} {path}", response.status().as_u16()));
            response
        };
        Self { server: Server::start(Router::new().fallback(serve)), requests }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Each as `200 GET a/b.jar`.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    /// How often the file called `name` was sent.
    pub fn downloads_of(&self, name: &str) -> usize {
        let is_it = |line: &&String| line.starts_with("200 GET") && line.ends_with(name);
        self.requests().iter().filter(is_it).count()
    }
}
