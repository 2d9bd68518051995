//! Connections, each bounded in time and all in number, which `axum::serve` does not do.

use std::{pin::pin, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{self, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};

const MOST_CONNECTIONS: usize = 512;
const MOST_HEADER_BYTES: usize = 32 << 10;
/// After this, a connection gives its place to another.
const LIFETIME: Duration = Duration::from_secs(60);
const LINGER: Duration = Duration::from_secs(1);
const TOO_SLOW: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Then it closes the socket, and returns the connections that are finishing their last call.
pub async fn accept_until(
    stop: impl Future<Output = ()>,
    socket: TcpListener,
    router: Router,
    patience: Duration,
) -> JoinSet<()> {
    let (mut stop, mut connections) = (pin!(stop), JoinSet::new());
    let (_listening, closed) = watch::channel(());
    loop {
        tokio::select! {
            () = &mut stop => return connections,
            Some(_) = connections.join_next() => {}
            accepted = socket.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(converse(stream, router.clone(), patience, closed.clone()));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(250)).await;
                }
            }
        }
    }
}

async fn converse(
    mut stream: TcpStream,
    router: Router,
    patience: Duration,
    mut closed: watch::Receiver<()>,
) {
    let was_too_slow = {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .max_buf_size(MOST_HEADER_BYTES)
            .half_close(true)
            .serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router));
        let mut connection = pin!(connection);
        tokio::select! {
            ended = connection.as_mut() => ended.is_err_and(|error| error.is_timeout()),
            _ = timeout(LIFETIME, closed.changed()) => {
                connection.as_mut().graceful_shutdown();
                let _ = timeout(2 * patience, connection).await;
                false
            }
        }
    };
    // Closing on unread bytes resets the connection, and the caller may lose the refusal.
    let farewell = async {
        if was_too_slow {
            stream.write_all(TOO_SLOW).await?;
        }
        stream.shutdown().await?;
        io::copy(&mut stream, &mut io::sink()).await
    };
    let _ = timeout(LINGER, farewell).await;
}
