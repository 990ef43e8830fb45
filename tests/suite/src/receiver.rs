//! A customer's endpoint: a real listener on loopback that records requests and answers by script.
//!
//! It speaks HTTP/1.1 over the bare socket, so that it sees repeated headers and can misbehave.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use openssl::ssl::{Ssl, SslAcceptor};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_openssl::SslStream;

use crate::{Gate, VirtualClock};

#[derive(Clone, Debug)]
pub struct Request {
    /// Virtual Unix milliseconds.
    pub at: u64,
    pub method: String,
    /// Path and query, as they stood on the wire.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// How many other requests to this path were unanswered when it came.
    pub overlapping: usize,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        let named = self.headers.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str()).collect()
    }

    /// A header that must be there exactly once.
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let values = self.values(name);
        assert_eq!(values.len(), 1, "{name} in {:?}", self.headers);
        values[0]
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

#[derive(Clone)]
pub enum Reply {
    Whole {
        status: u16,
        headers: String,
        body: Vec<u8>,
    },
    /// This reply, once the gate opens.
    Held(Gate, Box<Reply>),
    /// 200, with the head sent a byte each real second.
    Dripping,
    /// 200, with a body that never ends.
    Endless,
    /// 200, with a body that is promised and never sent.
    Stalled,
    HangUp,
}

pub fn status(status: u16) -> Reply {
    Reply::Whole { status, headers: String::new(), body: Vec::new() }
}

impl Reply {
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let Self::Whole { headers, .. } = &mut self else { panic!("only a whole reply has headers") };
        *headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn body(mut self, bytes: &[u8]) -> Self {
        let Self::Whole { body, .. } = &mut self else { panic!("only a whole reply has a body") };
        *body = bytes.to_vec();
        self
    }
}

type Rule = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct State {
    rules: HashMap<String, Rule>,
    requests: Vec<Request>,
    unanswered: HashMap<String, usize>,
    connections: usize,
}

/// Answers 200 on every path that has no script.
#[derive(Clone)]
pub struct Receiver {
    pub port: u16,
    tls: Option<SslAcceptor>,
    clock: Arc<VirtualClock>,
    state: Arc<Mutex<State>>,
}

/// A port that is ours and refuses connections, until a receiver starts on it.
pub fn shut_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket
}

impl Receiver {
    pub fn start(socket: TcpSocket, tls: Option<SslAcceptor>, clock: &Arc<VirtualClock>) -> Self {
        let port = socket.local_addr().unwrap().port();
        let listener = socket.listen(1024).unwrap();
        let receiver = Self { port, tls, clock: clock.clone(), state: Arc::default() };
        let server = receiver.clone();
        tokio::spawn(async move {
            loop {
                let (stream, _) = listener.accept().await.unwrap();
                tokio::spawn(server.clone().accept(stream));
            }
        });
        receiver
    }

    pub fn url(&self, target: &str) -> String {
        let origin = if self.tls.is_some() { "https://localhost" } else { "http://127.0.0.1" };
        format!("{origin}:{}{target}", self.port)
    }

    pub fn decide(&self, path: &str, rule: Rule) {
        self.state.lock().rules.insert(path.into(), rule);
    }

    pub fn always(&self, path: &str, reply: Reply) {
        self.decide(path, Box::new(move |_| reply.clone()));
    }

    /// These replies in turn, and 200 after them.
    pub fn script(&self, path: &str, replies: &[Reply]) {
        let mut replies = Vec::from(replies).into_iter();
        self.decide(path, Box::new(move |_| replies.next().unwrap_or(status(200))));
    }

    /// Answers 200 after this much virtual time. Made for one request at a time.
    pub fn take_time(&self, path: &str, millis: u64) {
        let clock = self.clock.clone();
        self.decide(
            path,
            Box::new(move |_| {
                clock.advance(millis);
                status(200)
            }),
        );
    }

    /// Answers 500 to the event of this `seq`, the first `times` times, and 200 otherwise.
    pub fn fail_seq(&self, path: &str, seq: u64, times: usize) {
        let mut failures = std::iter::repeat_n(500, times);
        self.decide(
            path,
            Box::new(move |request| {
                status((request.json()["seq"] == seq).then(|| failures.next()).flatten().unwrap_or(200))
            }),
        );
    }

    /// Keeps the next request on this path waiting.
    pub fn hold_next(&self, path: &str) -> Gate {
        let gate = Gate::default();
        self.script(path, &[Reply::Held(gate.clone(), Box::new(status(200)))]);
        gate
    }

    pub fn requests(&self, path: &str) -> Vec<Request> {
        self.state.lock().requests.iter().filter(|request| request.path() == path).cloned().collect()
    }

    pub fn total(&self) -> usize {
        self.state.lock().requests.len()
    }

    pub fn count(&self, path: &str) -> usize {
        self.requests(path).len()
    }

    #[track_caller]
    pub fn only(&self, path: &str) -> Request {
        let mut requests = self.requests(path);
        assert_eq!(requests.len(), 1, "requests to {path}");
        requests.remove(0)
    }

    #[track_caller]
    pub fn last(&self, path: &str) -> Request {
        self.requests(path).pop().expect("no request came")
    }

    /// The `seq` in each body on this path, in the order of arrival.
    pub fn seqs(&self, path: &str) -> Vec<u64> {
        self.requests(path).iter().map(|request| request.json()["seq"].as_u64().unwrap()).collect()
    }

    pub fn sorted_seqs(&self, path: &str) -> Vec<u64> {
        let mut seqs = self.seqs(path);
        seqs.sort_unstable();
        seqs
    }

    pub fn connections(&self) -> usize {
        self.state.lock().connections
    }

    async fn accept(self, mut stream: TcpStream) -> io::Result<()> {
        self.state.lock().connections += 1;
        match &self.tls {
            Some(tls) => {
                let mut stream = SslStream::new(Ssl::new(tls.context())?, stream)?;
                Pin::new(&mut stream).accept().await.map_err(io::Error::other)?;
                self.serve(&mut stream).await
            }
            None => self.serve(&mut stream).await,
        }
    }

    async fn serve(&self, stream: &mut dyn Stream) -> io::Result<()> {
        let mut request = read_request(stream, &self.clock).await?;
        let path = request.path().to_owned();
        let reply = {
            let mut state = self.state.lock();
            let unanswered = state.unanswered.entry(path.clone()).or_default();
            request.overlapping = *unanswered;
            *unanswered += 1;
            let reply = state.rules.get_mut(&path).map_or(status(200), |rule| rule(&request));
            state.requests.push(request);
            reply
        };
        match &reply {
            Reply::Held(gate, _) => {
                let _waiting = self.clock.let_run();
                // Its sender may have been killed.
                tokio::select! {
                    () = gate.pass() => {}
                    _ = stream.read_u8() => {}
                }
            }
            // Gives a request that must not overlap this one the chance to.
            _ => tokio::time::sleep(Duration::from_millis(1)).await,
        }
        *self.state.lock().unanswered.get_mut(&path).unwrap() -= 1;
        let _waiting = matches!(reply, Reply::Dripping).then(|| self.clock.let_run());
        write_reply(stream, reply).await?;
        stream.shutdown().await
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

async fn read_request(stream: &mut dyn Stream, clock: &VirtualClock) -> io::Result<Request> {
    let mut bytes = Vec::new();
    loop {
        bytes.reserve(64 * 1024);
        if stream.read_buf(&mut bytes).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(head_length) = head.parse(&bytes).unwrap() else { continue };
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let mut request = Request {
            at: clock.millis(),
            method: head.method.unwrap().into(),
            target: head.path.unwrap().into(),
            headers: head.headers.iter().map(|line| (line.name.into(), text(line.value))).collect(),
            body: String::new(),
            overlapping: 0,
        };
        if bytes.len() >= head_length + request.header("content-length").parse::<usize>().unwrap() {
            request.body = text(&bytes[head_length..]);
            return Ok(request);
        }
    }
}

async fn write_reply(stream: &mut dyn Stream, reply: Reply) -> io::Result<()> {
    let head = |status: u16, headers: &str, length: usize| {
        format!(
            "HTTP/1.1 {status} Scripted\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
        )
    };
    match reply {
        Reply::Whole { status, headers, body } => {
            stream.write_all(&[head(status, &headers, body.len()).as_bytes(), &body].concat()).await
        }
        Reply::Held(_, reply) => Box::pin(write_reply(stream, *reply)).await,
        Reply::Dripping => {
            for byte in head(200, "", 0).bytes() {
                stream.write_all(&[byte]).await?;
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Ok(())
        }
        Reply::Endless => {
            stream.write_all(head(200, "", 1 << 50).as_bytes()).await?;
            loop {
                stream.write_all(&[b'x'; 16 * 1024]).await?;
            }
        }
        Reply::Stalled => {
            stream.write_all(head(200, "", 10).as_bytes()).await?;
            std::future::pending().await
        }
        Reply::HangUp => Ok(()),
    }
}
