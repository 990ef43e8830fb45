//! Tenant ids, settings and the list.

use crate::prelude::*;

async fn a_tenant_exists_from_first_use(w: &mut World) {
    w.api.get("").await.refused(404, "");
    let ids = ["acme", "ACME", "0.b_c:d-e", &"x".repeat(128)];
    for id in ids {
        assert_eq!(w.api.tenant(id).publish_one().await, 1);
        w.clock.advance(1);
    }
    assert_eq!(w.api.get("").await.is(200)["id"], "acme");
    let mut listed = w.api.list("/v1/tenants?limit=3").await;
    listed.reverse();
    assert_eq!(column(&listed, "id"), json!(ids));
}

async fn a_bad_tenant_id_is_refused(w: &mut World) {
    for id in ["_other", "-a", "a%20b", "a%23b", "a%2Fb", "%C3%A9", &"x".repeat(129)] {
        w.api.tenant(id).post("events", order_paid()).await.refused(400, "tenant");
    }
    assert_eq!(w.api.list("/v1/tenants").await.len(), 0);
}

async fn racing_first_uses_make_one_tenant(w: &mut World) {
    let answers = join_all((0..6).map(|_| w.another_api().post("events", order_paid()))).await;
    let mut seqs = seqs_of(&answers.iter().map(|answer| answer.is(202)).collect::<Vec<_>>());
    seqs.sort_unstable();
    assert_eq!(seqs_of(&w.api.log().await), seqs);
    assert_eq!(w.api.list("/v1/tenants").await.len(), 1);
}

async fn a_tenants_profile_is_the_default_of_new_webhooks(w: &mut World) {
    w.hook("before", json!({})).await;
    let settings = json!({ "name": "Acme & Söhne", "profile": "polpo" });
    w.another_api().put("", settings.clone()).await.is(200);
    assert_has(&w.api.get("").await.is(200), settings);
    w.hook("after", json!({})).await;
    w.hook("chosen", json!({ "profile": "weave" })).await;
    assert_eq!(column(&w.api.list("webhooks").await, "profile"), json!(["weave", "polpo", "standard"]));
    w.api.put("", json!({ "profile": "none" })).await.refused(400, "profile");
}

async fn start_seq_carries_on_an_old_log(w: &mut World) {
    w.hook("line", json!({ "ordered": true })).await;
    w.another_api().put("", json!({ "startSeq": 5000 })).await.is(200);
    assert_eq!(w.api.publish_one().await, 5000);
    w.api.put("", json!({ "startSeq": 5000 })).await.is(200);
    w.api.put("", json!({ "startSeq": 9000 })).await.refused(409, "startSeq");
    assert_eq!(w.api.publish_one().await, 5001);
    assert_eq!(seqs_of(&w.api.log().await), [5000, 5001]);
    assert_eq!(w.api.get("events?since=4999").await.is(200)["truncated"], false);
    w.settle().await;
    assert_eq!(w.receiver.seqs("/line"), [5000, 5001]);
}

async fn the_default_profile_is_that_of_new_tenants(w: &mut World) {
    w.api.publish_one().await;
    w.restart(|settings| settings.default_profile = Some("stripe".into()));
    w.api.tenant("published").publish_one().await;
    let profile_in = async |w: &World, tenant: &str| {
        w.api.tenant(tenant).post("webhooks", json!({ "url": w.receiver.url("/h") })).await.is(201)["profile"]
            .clone()
    };
    for (tenant, profile) in [("acme", "standard"), ("_ops", "standard"), ("new", "stripe")] {
        assert_eq!(profile_in(w, tenant).await, profile);
    }
    w.restart(|settings| settings.default_profile = None);
    assert_eq!(profile_in(w, "published").await, "stripe");
}

on_both_back_ends!(
    a_tenant_exists_from_first_use,
    a_bad_tenant_id_is_refused,
    racing_first_uses_make_one_tenant,
    a_tenants_profile_is_the_default_of_new_webhooks,
    start_seq_carries_on_an_old_log,
    the_default_profile_is_that_of_new_tenants,
);
