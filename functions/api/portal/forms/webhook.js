// Adding and editing a webhook.

/** @import { Webhook } from "../types.js" */
import { call, catalog, isOperator, listAll, own } from "../api.js";
import { objectOf } from "../json.js";
import { go, refresh } from "../router.js";
import { formDialog } from "../ui/dialog.js";
import { field, input, toast } from "../ui/widgets.js";
import { advancedFields } from "./advanced.js";
import { credentialFields } from "./credentials.js";
import { eventPicker } from "./event-picker.js";
import { isChat, receiverFields } from "./receiver.js";
import { showVerification } from "./secret.js";
import { templateFields } from "./templates.js";

/** The formats that any customer may want. A team's own formats are the operator's to assign. */
const OPEN_FORMATS = ["standard", "standard-ed25519", "cloudevents"];

export async function addWebhook() {
  const { content, changes } = await webhookFields({});
  formDialog({
    title: "Add webhook",
    verb: "Add webhook",
    wide: true,
    content,
    /** @returns {Promise<Webhook>} */
    submit: () => call("POST", own("webhooks"), objectOf(changes(["url", "events"]))),
    done(webhook) {
      go(`webhooks/${webhook.id}`);
      // A chat service checks no signature.
      if (isChat(webhook.profile)) toast("Webhook added. Send a test to see its message.");
      else showVerification(webhook, "Webhook added");
    },
  });
}

/** Sends only what was changed, so that defaults stay defaults and others' edits survive. @param {Webhook} webhook */
export async function editWebhook(webhook) {
  const { content, changes } = await webhookFields(webhook);
  formDialog({
    title: "Edit webhook",
    verb: "Save",
    wide: true,
    content,
    /** @returns {Promise<Webhook | undefined>} */
    async submit() {
      const members = changes([]);
      if (Object.keys(members).length) return call("PATCH", own(`webhooks/${webhook.id}`), objectOf(members));
    },
    async done(saved) {
      toast(saved ? "Webhook saved." : "Nothing was changed.");
      if (saved?.secret) showVerification(saved, "This format has a new secret");
      await refresh();
    },
  });
}

/** @param {Partial<Webhook>} webhook Empty for a new one. */
async function webhookFields(webhook) {
  const [types, formats] = await Promise.all([
    catalog(),
    isOperator() ? listAll("profiles").then((profiles) => profiles.map(({ name }) => name)) : OPEN_FORMATS,
  ]);
  const receiver = receiverFields(webhook);
  const name = input({ value: webhook.name ?? "", placeholder: "Optional" });
  const secret = input({ placeholder: webhook.id ? "Unchanged" : "Generated for you" });
  const active = input({ type: "checkbox", checked: webhook.active ?? true });
  const activeHint = active.checked
    ? "An inactive webhook receives nothing. To hold its events instead, pause it."
    : "Ticking this sends only new events. To get those that it has missed too, use Resume instead.";
  const events = eventPicker(types, webhook.events ?? ["*"]);
  const credentials = credentialFields(webhook);
  const advanced = advancedFields(webhook, formats, receiver);
  const templates = templateFields(webhook.body ?? "null", types, advanced.chosenFormat);
  /** @param {() => string} reader */
  const ifHttp = (reader) => () => (receiver.family() === "http" ? reader() : "null");

  /** Each gives its field as JSON text. @type {Record<string, () => string>} */
  const readers = {
    ...receiver.readers,
    name: () => JSON.stringify(name.value.trim() || null),
    events: () => JSON.stringify(events.read()),
    secret: () => JSON.stringify(secret.value.trim()),
    active: () => JSON.stringify(active.checked),
    oauth2: ifHttp(credentials.readers.oauth2),
    tls: ifHttp(credentials.readers.tls),
    body: templates.read,
    ...advanced.readers,
  };
  const read = () => Object.entries(readers).map(([name, reader]) => [name, reader()]);
  const initial = Object.fromEntries(read());
  return {
    content: [
      receiver.content,
      field("Name", name),
      events.element,
      receiver.only(
        ["http", "aws"],
        field("Signing secret", secret, "Fill this in only to use a secret of your own."),
      ),
      field("Active", active, activeHint),
      templates.element,
      receiver.only(["http"], credentials.content),
      advanced.element,
    ],
    /** @param {string[]} always Fields to send even if untouched. */
    changes(always) {
      /** A new host clears `tls`, though the form still shows it. @param {string} name @param {string} text */
      const wouldBeLost = (name, text) =>
        name === "tls" && webhook.tls && receiver.hasMoved() && !text.includes("****");
      return Object.fromEntries(
        read().filter(
          ([name, text]) => always.includes(name) || text !== initial[name] || wouldBeLost(name, text),
        ),
      );
    },
  };
}
