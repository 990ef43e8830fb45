//! Bad days: missed events, a hanging receiver, a full store and a long queue.

use anyhow::{Result, ensure};
use bench_common::report::{verdict, whole};
use serde_json::json;

use super::{Bench, load_row, reads};
use crate::load::{Load, Outcome, Until, Workload};
use crate::receiver::Behaviour;
use crate::sender::Sender;

impl Bench<'_> {
    pub(super) async fn recover(&mut self) -> Result<()> {
        let sender = Sender::hookwell(self.options).await?;
        let load = Load::prepare(&sender, Workload { batch: 100, ..Workload::default() }).await?;
        let on_each_webhook = async |method, suffix, body| {
            let mut client = sender.connect().await?;
            for path in &load.webhook_paths {
                client.call(method, &format!("{path}{suffix}"), &body).await?;
            }
            anyhow::Ok(())
        };
        on_each_webhook("PATCH", "", json!({ "active": false })).await?;
        load.publish(Until::PiledUp(20_000)).await?;
        sender.settle().await?;
        on_each_webhook("PATCH", "", json!({ "active": true })).await?;
        ensure!(load.receiver.ledger.lock().last_arrival.is_none(), "an inactive webhook got an event");
        let outcome = load.measure(on_each_webhook("POST", "/recover", json!({ "since": 0 }))).await?;
        self.loads.push(load_row("Recovery of missed events", &outcome));
        Ok(())
    }

    /// The hanging webhook shares its tenant with the one that is timed, and times out during the run.
    pub(super) async fn hanging(&mut self) -> Result<()> {
        let sender = Sender::hookwell(self.options).await?;
        let only = |event| Workload {
            event,
            tenants: 1,
            settings: json!({ "events": [event] }),
            ..Workload::default()
        };
        let healthy = Load::prepare(&sender, Workload { rate: Some(100), ..only("bench.healthy") }).await?;
        let mut workload = Workload { behaviour: Behaviour::Hang, batch: 100, ..only("bench.hanging") };
        workload.settings["timeoutSeconds"] = self.options.seconds.min(30).into();
        let hanging = Load::prepare(&sender, workload).await?;

        let without = healthy.run(self.options.duration()).await?.latency_ms.percentile(99);
        hanging.publish(Until::PiledUp(10_000)).await?;
        let with = healthy.measure(healthy.publish(Until::Elapsed(2 * self.options.duration()))).await?;
        let with = with.latency_ms.percentile(99);
        ensure!(hanging.receiver.held() > 0, "the hanging receiver got no request");
        self.strain.push(vec![
            "10,000 deliveries to a hanging receiver: another webhook's p99".into(),
            format!("{without:.1} ms"),
            format!("{with:.1} ms"),
            verdict("adds under 100 ms", with - without < 100.0),
        ]);
        Ok(())
    }

    pub(super) async fn stored(&mut self) -> Result<()> {
        let (rows, duration) = (self.options.rows as usize, self.options.duration());
        let without = self.on_fresh_server(Workload::default()).await?;
        let sender = Sender::hookwell(self.options).await?;
        let mut load = reads::fill(&sender, rows).await?;
        let (lists, slowest) = reads::time_lists(&load).await?;
        load.workload.batch = 1;
        let with = load.run(duration).await?;

        let stored = format!("{} stored events", whole(rows as f64));
        let rate = |outcome: &Outcome| format!("{} deliveries/s", whole(outcome.per_second));
        let within = verdict("within 20%", with.per_second >= 0.8 * without.per_second);
        self.strain.push(vec![format!("{stored}: throughput"), rate(&without), rate(&with), within]);
        self.strain.push(vec![
            format!("{stored}: the slowest list's median"),
            String::new(),
            format!("{slowest:.1} ms"),
            verdict("under 20 ms", slowest < 20.0),
        ]);
        self.reads.push((format!("Read, with {stored}"), lists));
        Ok(())
    }

    /// Deliveries pile up behind receivers that hang, and all must arrive once those answer again.
    pub(super) async fn backlog(&mut self) -> Result<()> {
        let sender = Sender::hookwell(self.options).await?;
        // The schedule must outlast the outage. The receiver's return makes the long wait's retries due.
        let settings = json!({ "timeoutSeconds": 30, "retry": { "delaysSeconds": [1, 1, 1, 3600] } });
        let workload = Workload {
            webhooks: 10,
            batch: 100,
            settings,
            behaviour: Behaviour::Hang,
            ..Workload::default()
        };
        let events = self.options.rows as usize / workload.webhooks;
        let load = Load::prepare(&sender, workload).await?;
        let pile_up = async |events| {
            load.publish(Until::PiledUp(events)).await?;
            sender.take_in_all().await?;
            anyhow::Ok((whole(load.receiver.ledger.lock().waiting as f64), sender.megabytes()?))
        };
        let (few, without) = pile_up(events / 10).await?;
        let (many, with) = pile_up(events - events / 10).await?;
        self.strain.push(vec![
            format!("A backlog of {many} deliveries: peak memory"),
            format!("{without:.0} MB at {few}"),
            format!("{with:.0} MB"),
            verdict("grows under 20%", with < 1.2 * without),
        ]);
        load.receiver.release();
        let outcome = load.measure(async { Ok(()) }).await?;
        self.loads.push(load_row("Draining the backlog", &outcome));
        Ok(())
    }
}
