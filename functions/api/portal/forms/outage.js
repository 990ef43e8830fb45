// Seeing a webhook through an outage: pausing, resuming and recovering.

/** @import { Content, Job, Webhook } from "../types.js" */
import { call, get, own, post } from "../api.js";
import { followJob, sleep } from "../jobs.js";
import { refresh } from "../router.js";
import { PAGE_LEFT, formBody, formDialog, openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { waitingCount } from "../ui/waiting.js";
import { button, counted, field, input, messageOf, toast } from "../ui/widgets.js";

const DAY_MS = 86_400_000;

/** @param {number} count */
const deliveries = (count) => counted(count, "delivery", "deliveries");

/** @param {Webhook} webhook */
export function pause({ id }) {
  formDialog({
    title: "Pause this webhook?",
    verb: "Pause",
    content: h(
      "p",
      {},
      "Nothing is sent until you resume it. Its deliveries wait for as long as their events are kept, and use up no retries.",
    ),
    submit: () => call("PATCH", own(`webhooks/${id}`), JSON.stringify({ paused: true })),
    done() {
      toast("Webhook paused.");
      return refresh();
    },
  });
}

/** @param {Webhook} webhook */
export async function resume({ id }) {
  showProgress("Webhook resumed", id, (await post(own(`webhooks/${id}/resume`))).job);
}

/** As a datetime-local box wants it. @param {number} time */
const localTime = (time) =>
  new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

/** @param {Webhook} webhook */
export function recover({ id, failingSince }) {
  const path = own(`webhooks/${id}/recover`);
  const start = Math.min(Date.now() - DAY_MS, failingSince ? Date.parse(failingSince) - 60_000 : Infinity);
  const since = input({ type: "datetime-local", value: localTime(start) });
  const until = input({ type: "datetime-local" });
  /** @param {HTMLInputElement} box */
  const instant = (box) => (box.value ? new Date(box.value).toISOString() : undefined);
  const range = () => ({ since: instant(since), until: instant(until) });

  const tally = h("strong", { role: "status" });
  let counting = new AbortController();
  let count = Promise.resolve(0);
  /** @param {number} [afterMs] A time that is being typed changes with each digit. */
  function recount(afterMs = 0) {
    counting.abort(new Error("The times were changed. Check the new count first."));
    const { signal } = (counting = new AbortController());
    /** @param {string} text */
    const say = (text) => signal.aborted || fill(tally, text);
    say("Counting…");
    count = sleep(afterMs).then(async () => {
      signal.throwIfAborted();
      const { job } = await post(path, { ...range(), dryRun: true });
      return followJob(job, (found) => found && say(`Counting… ${found} so far`), signal);
    });
    count.then(
      (found) => say(found ? `${deliveries(found)} will be sent.` : "Nothing was missed in this time."),
      (error) => say(`They could not be counted: ${messageOf(error)}`),
    );
  }
  since.oninput = until.oninput = () => recount(400);

  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const closed = formDialog({
    title: "Recover missed events",
    verb: "Recover",
    content: [
      h(
        "p",
        {},
        "Sends now each matching event that failed, waits for a retry or was never sent. Delivered and cancelled ones are skipped.",
      ),
      field("Since", since, `In your time zone, ${zone}. Left empty, it takes all failures and retries.`),
      field("Until", until, "Optional. Left empty, it runs up to the present."),
      tally,
    ],
    async submit() {
      // Nothing is sent that could not be counted.
      await count.catch((error) => {
        if (!counting.signal.aborted) recount();
        throw error;
      });
      return post(path, range());
    },
    done: ({ job }) => showProgress("Recovery started", id, job),
  });
  closed.addEventListener("abort", () => counting.abort());
  recount();
}

/**
 * Shows what a job finds, and then the webhook's backlog as it is sent.
 * @param {string} title @param {string} webhookId @param {Job} job
 */
function showProgress(title, webhookId, job) {
  const headline = h("strong", {}, "Looking for what to send…");
  const detail = h("p", {});
  const bar = h("progress", { ariaLabel: "Progress" });
  const leave = h("p", { className: "hint" }, "You can close this. The work goes on.");
  const closed = openDialog(title, (close) => [
    formBody(h("div", { role: "status" }, headline, detail), bar, leave),
    h("footer", {}, button("Done", close, { look: "primary" })),
  ]);
  /** @param {Content} text */
  function finish(text) {
    fill(detail, text);
    leave.hidden = true;
    bar.hidden = bar.position < 1;
  }

  async function watch() {
    await refresh();
    const found = await followJob(
      job,
      (found) => fill(detail, found > 0 && `${found} found so far.`),
      closed,
    );
    fill(headline, found ? `Found ${deliveries(found)} to send.` : "There was nothing to send.");
    if (!found) return finish("");
    for (let waitMs = 200; !closed.aborted; waitMs = Math.min(waitMs * 1.5, 2000)) {
      /** @type {Webhook} */
      const webhook = await get(own(`webhooks/${webhookId}`));
      if (webhook.paused) return finish("They wait until you resume the webhook.");
      if (!webhook.active) return finish("The webhook has stopped again.");
      const { isExact, text } = waitingCount(webhook);
      if (isExact) [bar.max, bar.value] = [found, Math.max(0, found - webhook.waiting)];
      const failing = webhook.failingSince && "Your endpoint is still failing.";
      if (!webhook.waiting) return finish(["None is waiting any more. ", failing]);
      fill(detail, `${text} still waiting. `, failing);
      await sleep(waitMs);
    }
  }
  // The page beneath shows the outcome, whether the work or the dialog ends first.
  watch()
    .catch((error) => finish(messageOf(error)))
    .then(() => bar.isConnected && refresh());
  closed.addEventListener("abort", () => closed.reason === PAGE_LEFT || refresh());
}
