//! Finding the server and the key, retrying, and printing safely.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use crate::harness::{ADMIN_KEY, Server, User, closed_pipe, has};
use crate::mock::{Mock, status};

#[test]
fn pasted_keys_and_urls_work() {
    let server = Server::start();
    let address = server.url.strip_prefix("http://").unwrap();
    for url in [format!(" {}/\r\n", server.url), format!("{}/v1/", server.url), address.to_owned()] {
        let user = User::of(&url).with("HOOKWELL_KEY", &format!(" Bearer {ADMIN_KEY}\r\n"));
        assert_eq!(user.json("whoami")["kind"], "admin", "{url:?}");
    }
    server.user().with("HOOKWELL_TENANT", " acme\r").ok("events publish a.b");
    assert_eq!(server.user().log().len(), 1);
}

#[test]
fn a_path_prefix_is_kept_and_ids_cannot_climb_out_of_their_place() {
    let api = Mock::answering(|_| "{}".into_response());
    let user = User::of(&format!("{}/stage/", api.url));
    user.ok("webhooks delete a/../b?c");
    assert_eq!(api.request(1).uri, "/stage/v1/tenants/acme/webhooks/a%2F..%2Fb%3Fc");
    for id in ["..", ".", "''"] {
        has(user.fails(&format!("webhooks delete {id}")), "not a valid id");
    }
    assert_eq!(api.seen().len(), 1);
}

#[test]
fn failures_name_their_cure() {
    let server = Server::start();
    has(server.user().fails("webhooks list --key wrong"), "HOOKWELL_KEY");
    has(server.user().with("HOOKWELL_TENANT", "").fails("webhooks list"), "HOOKWELL_TENANT");
    let shut = Mock::shut();
    has(User::of(&shut.url).fails("webhooks list"), "start `hookwell serve`");
    let website = Mock::answering(|_| "<html>Welcome</html>".into_response());
    has(User::of(&website.url).fails("webhooks list --json"), "check HOOKWELL_URL");
}

#[test]
fn login_keeps_its_key_private_and_for_one_server() {
    let server = Server::start();
    let user = User::offline();
    let login = format!("login --server {} --tenant acme", server.url);
    has(user.pipe("wrong\n", &login).fails(), "not stored");
    assert!(!user.path(".config/hookwell/logins.json").exists());

    user.pipe(format!("{ADMIN_KEY}\r\n"), &login).ok();
    let mode = user.path(".config/hookwell/logins.json").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    user.ok("events publish a.b");

    let other = Mock::answering(|_| status(401));
    user.fails(&format!("whoami --server {}", other.url));
    assert!(!other.request(1).headers.contains_key("authorization"));

    user.ok("logout");
    has(user.fails(&format!("whoami --server {}", server.url)), "401");
}

#[test]
fn neither_a_project_file_nor_a_redirect_can_take_the_key_elsewhere() {
    let (server, other) = (Server::start(), Mock::accepting());
    let user = User::offline();
    user.pipe(ADMIN_KEY, &format!("login --server {} --tenant acme", server.url)).ok();
    let project = json!({
        "server": other.url, "tenant": "acme", "webhook_id": "w", "url": "", "events": [],
        "profile": "standard", "secret_ref": "SECRET",
    });
    user.save(".hookwell.json", project.to_string());
    has(user.fails("webhooks delete"), ".hookwell.json is for tenant acme on");

    let location = other.url.clone();
    let redirecting =
        Mock::answering(move |_| axum::response::Redirect::temporary(&location).into_response());
    has(User::of(&redirecting.url).fails("whoami"), "307");
    assert!(other.seen().is_empty());
}

#[test]
fn a_publish_is_retried_under_one_id_and_no_sooner_than_asked() {
    let api = Mock::answering(|earlier| match earlier {
        0 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")]).into_response(),
        1 => status(503),
        _ => r#"{"seq":1}"#.into_response(),
    });
    User::of(&api.url).ok("events publish a.b");
    let seen = api.seen();
    assert_eq!(seen.len(), 3);
    assert!(seen[1].at - seen[0].at >= Duration::from_secs(2));
    has(&seen[0].body, "eventId");
    assert!(seen.iter().all(|request| request.body == seen[0].body));
}

#[test]
fn a_post_is_retried_under_one_idempotency_key() {
    let api = Mock::answering(|_| status(503));
    for _ in 0..2 {
        User::of(&api.url).fails("webhooks register --url https://example.com");
    }
    let seen = api.seen();
    let mut keys: Vec<_> = seen.iter().map(|request| request.header("idempotency-key")).collect();
    assert_eq!(keys.len(), 8);
    keys.dedup();
    assert_eq!(keys.len(), 2);
}

#[test]
fn what_cannot_be_repeated_safely_is_sent_once() {
    let api = Mock::answering(|_| status(503));
    User::of(&api.url).fails("webhooks register --id h --url https://example.com");
    assert_eq!(api.seen().len(), 1);

    let busy =
        Mock::answering(|_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3600")]).into_response());
    has(User::of(&busy.url).fails("whoami"), "try again in 3600 s");
    assert_eq!(busy.seen().len(), 1);
}

#[test]
fn text_from_servers_and_files_cannot_drive_the_terminal() {
    const HOSTILE: &str = "a\u{1b}[2J\u{9b}1m\u{202e}\r\nb";
    const ESCAPED: &str = r"a\u001b[2J\u009b1m\u202e\u000d\nb";
    let listing = Mock::answering(|_| json!({ "items": [{ "name": HOSTILE }] }).to_string().into_response());
    has(User::of(&listing.url).ok("webhooks list"), ESCAPED);

    let problem = json!({ "code": "c", "detail": HOSTILE }).to_string();
    let refusing = Mock::answering(move |_| (StatusCode::BAD_REQUEST, problem.clone()).into_response());
    let user = User::of(&refusing.url);
    has(user.fails("whoami"), ESCAPED);

    user.save("events", json!({ HOSTILE: 1 }).to_string());
    has(user.fails("events import events"), ESCAPED);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let server = Server::start();
    let user = server.user();
    user.ok("events publish a.b");
    for words in ["events tail --since 0", "events show 1 --data", "completions bash"] {
        let output = user.command(words).stdout(closed_pipe()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]), "{words}");
    }
}

#[test]
fn help_and_completions_need_no_server_and_show_no_key() {
    let user = User::offline().with("HOOKWELL_KEY", ADMIN_KEY);
    assert!(!user.ok("webhooks list --help").contains(ADMIN_KEY));
    for shell in ["bash", "zsh", "fish", "powershell"] {
        has(user.ok(&format!("completions {shell}")), "rotate-secret");
    }
}
