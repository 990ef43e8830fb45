//! `webhooks import` and `export`.

use serde_json::{Value, json};

use crate::harness::{Server, WHSEC, closed_pipe, has, json_lines, text, windows_forms};
use crate::mock::Mock;

fn lines(webhooks: &[Value]) -> String {
    webhooks.iter().map(|webhook| format!("{webhook}\n")).collect()
}

#[test]
fn a_rerun_makes_no_duplicates_and_changes_no_secret() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    let file = lines(&[
        json!({ "tenant": "acme", "url": receiver.url, "events": ["a"] }),
        json!({ "tenant": "acme", "url": receiver.url, "events": ["b"], "secret": WHSEC }),
        json!({ "tenant": 42, "id": 7.0, "timeoutSeconds": "5", "rateLimit": 2.0, "maxConcurrency": "3", "url": receiver.url, "secret": WHSEC }),
    ]);
    user.save("webhooks", &file);
    let dry = user.run("webhooks import webhooks --dry-run");
    has(&dry.stderr, "Would create 3 webhooks");
    has(&dry.stderr, "1 webhook would get a new secret");
    dry.ok();
    assert_eq!(user.ok("webhooks export"), "");

    let mut created = json_lines(&user.ok("webhooks import webhooks --json"));
    created.sort_by_key(|webhook| webhook["line"].as_u64());
    assert_eq!(created.iter().map(|it| it["secret"].is_string()).collect::<Vec<_>>(), [true, false, false]);
    for saved in windows_forms(&file) {
        user.save("webhooks", saved);
        has(user.run("webhooks import webhooks").stderr, "Created 0 webhooks and replaced 3.");
    }
    assert_eq!(user.items("webhooks list").len(), 2);
    let from_spreadsheet = user.json("webhooks show 7 --tenant 42");
    assert_eq!([&from_spreadsheet["timeoutSeconds"], &from_spreadsheet["rateLimit"]], [5, 2]);
    assert_eq!(from_spreadsheet["maxConcurrency"], 3);

    user.ok("events publish a");
    receiver.request(1).save(&user);
    user.ok(&format!("verify --headers headers --body body --secret {}", text(&created[0]["secret"])));
}

#[test]
fn an_export_recreates_every_tenants_webhooks_on_another_server() {
    let (old, new, receiver) = (Server::start(), Server::start(), Mock::accepting());
    let mut webhooks: Vec<_> =
        (0..105).map(|n| json!({ "tenant": format!("t{n}"), "url": receiver.url })).collect();
    webhooks.extend([
        json!({ "tenant": "_ops", "id": "pager", "url": receiver.url, "profile": "standard-ed25519" }),
        json!({ "tenant": "acme", "id": "weave", "url": receiver.url, "profile": "weave", "paused": true, "maxConcurrency": 4 }),
        json!({
            "tenant": "globex", "id": "tuned", "url": receiver.url, "profile": "polpo", "name": "Zoë", "active": false,
            "events": [], "retry": { "delaysSeconds": [1] }, "timeoutSeconds": 3, "ordered": true, "rateLimit": 2,
            "filter": { "/id": [9007199254740993_u64] }, "disableAfterSeconds": 60,
        }),
    ]);
    old.user().pipe(lines(&webhooks), "webhooks import -").ok();

    let export = old.user().run("webhooks export");
    has(&export.stderr, "Exported 108 webhooks of 108 tenants.");
    has(&export.stderr, "Secrets are left out");
    let export = export.ok();
    let import = new.user().pipe(&export, "webhooks import -");
    has(&import.stderr, "108 webhooks got a new secret");
    import.ok();
    assert_eq!(new.user().ok("webhooks export"), export);

    let tuned = &json_lines(&new.user().ok("webhooks export --only globex"))[0];
    webhooks[107]
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| assert_eq!(&tuned[name], value, "{name}"));
    let weave = &json_lines(&new.user().ok("webhooks export --only acme"))[0];
    assert!(weave["retry"].is_null(), "its own delays would cost it the profile's deadline");
}

#[test]
fn masked_values_are_kept_at_home_and_refused_elsewhere() {
    let (old, new, receiver) = (Server::start(), Server::start(), Mock::accepting());
    let user = old.user();
    user.ok(&format!("webhooks register --url {} --header 'X-Token: hunter2'", receiver.url));
    user.ok("webhooks export webhooks --dry-run");
    assert!(!user.path("webhooks").exists());
    has(user.run("webhooks export webhooks").stderr, "Another server needs the real ones");
    assert!(!user.read("webhooks").contains("hunter2"));

    user.ok("webhooks import webhooks");
    user.ok("webhooks test");
    assert_eq!(receiver.request(1).header("x-token"), "hunter2");
    has(user.fails(&format!("webhooks import webhooks --server {}", new.url)), "masked; write the real one");
}

#[test]
fn malformed_lines_stop_everything_and_refused_lines_only_themselves() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    let good = json!({ "id": "good", "url": receiver.url });
    user.save(
        "webhooks",
        lines(&[good.clone(), json!({ "url": receiver.url, "event": ["a"] }), good.clone()]),
    );
    let errors = user.fails("webhooks import webhooks");
    has(&errors, "line 2: event: unknown field");
    has(&errors, "line 3: an earlier line has the id good");
    assert!(user.items("webhooks list").is_empty());

    user.save("webhooks", lines(&[json!({ "url": receiver.url, "secret": "short" }), good]));
    has(user.fails("webhooks import webhooks --dry-run"), "line 1");
    assert!(user.items("webhooks list").is_empty());
    has(user.fails("webhooks import webhooks"), "line 1");
    assert_eq!(user.items("webhooks list").len(), 1);
}

#[test]
fn an_import_that_cannot_print_its_secrets_stops_and_fails() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    user.save("webhooks", lines(&vec![json!({ "url": receiver.url }); 50]));
    let output = user.command("webhooks import webhooks").stdout(closed_pipe()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    has(String::from_utf8(output.stderr).unwrap(), "the import stopped: standard output was closed");
    assert!(user.items("webhooks list").len() <= 2);
}

#[test]
fn an_array_and_a_tables_export_give_what_json_lines_do() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let (user, url) = (server.user(), &receiver.url);
    let webhooks = [
        json!({ "tenant": 7, "id": "a.1", "url": url, "events": ["a.*", "Invoice Paid"], "active": false, "name": "x, \"y\"; é" }),
        json!({ "tenant": 7, "id": "007", "url": url, "timeoutSeconds": 5, "filter": { "/n": 2 }, "secret": WHSEC }),
    ];
    user.pipe(lines(&webhooks), "webhooks import -").ok();
    let expected = user.ok("webhooks export");

    let postgres = format!(
        "tenant,id,url,events,active,name,timeout_seconds,filter,secret,created_at\n\
         7,a.1,{url},\"{{a.*,\"\"Invoice Paid\"\"}}\",f,\"x, \"\"y\"\"; é\",NULL,,,2027-01-01\n\
         7,007,{url},,,,5,\"{{\"\"/n\"\": 2}}\",{WHSEC},\n"
    );
    let spreadsheet = format!(
        "Tenant;ID;URL;Events;Active;Name;Timeout Seconds;Filter;\n;;;\n\
         7;a.1;{url};a.*, Invoice Paid;FALSE;\"x, \"\"y\"\"; é\"\n7;007;{url};;;;5.0;\"{{\"\"/n\"\": 2}}\";\n"
    );
    let arrays = [json!(webhooks).to_string(), format!("{:#}", json!(webhooks))];
    for file in [&postgres, &spreadsheet].into_iter().chain(&arrays).flat_map(|text| windows_forms(text)) {
        user.save("webhooks", file);
        has(user.run("webhooks import webhooks").stderr, "Created 0 webhooks and replaced 2.");
        assert_eq!(user.ok("webhooks export"), expected);
    }
    for (file, cause) in [
        (format!("url,endpoint\n{url},x"), "\"endpoint\" is no field"),
        (format!("url,active\n{url},t\n{url},maybe"), "line 3: active"),
        (format!("url,events\n{url},a,b"), "line 2: cell 3"),
        (format!("[\n{{\"url\": \"{url}\"}},\n{{}}]"), "line 3: url"),
    ] {
        user.save("webhooks", file);
        has(user.fails("webhooks import webhooks"), cause);
    }
}
