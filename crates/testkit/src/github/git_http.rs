//! The repository over HTTP, through git's own server, for those who have a token.

use std::io::{Seek, Write};

use axum::{
    http::{HeaderMap, Method, StatusCode},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::hub::Hub;

impl Hub {
    pub fn serve_git(
        &mut self,
        method: &Method,
        path: &str,
        query: Option<&str>,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Response {
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        let login = BASE64_STANDARD.decode(header("authorization").trim_start_matches("Basic "));
        let login = String::from_utf8(login.unwrap_or_default()).unwrap();
        let token = login.strip_prefix("x-access-token:").unwrap_or_default();
        let access = if path.ends_with("receive-pack") { "POST" } else { "GET" };
        if token.is_empty() {
            let challenge = [("www-authenticate", "Basic realm=\"GitHub\"")];
            return (StatusCode::UNAUTHORIZED, challenge).into_response();
        }
        if !self.accepts(token) || self.lacks_permission(token, access, &[]).is_some() {
            return StatusCode::FORBIDDEN.into_response();
        }

        let mut input = tempfile::tempfile().unwrap();
        input.write_all(body).and_then(|()| input.rewind()).unwrap();
        let mut git = self.git_command();
        git.arg("http-backend").env("GIT_PROJECT_ROOT", &self.git_dir).stdin(input).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "crashlane"),
            ("REQUEST_METHOD", method.as_str()),
            ("PATH_INFO", path),
            ("QUERY_STRING", query.unwrap_or_default()),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
        let output = git.output().unwrap().stdout;
        let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&output[..end]);
        let kind = head.lines().find_map(|line| line.strip_prefix("Content-Type: "));
        ([("content-type", kind.unwrap_or("text/plain"))], output[end + 4..].to_vec())
            .into_response()
    }
}
