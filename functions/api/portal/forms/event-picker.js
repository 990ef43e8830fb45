// Choosing a webhook's events: ticks for what the catalog lists, and text for every other pattern.

/** @import { EventType } from "../types.js" */
import { mentions } from "../pages/catalog.js";
import { h, newId } from "../ui/dom.js";
import { field, input } from "../ui/widgets.js";

/** As the server matches names. @param {string} name */
const canonical = (name) => name.toLowerCase().replaceAll(/[:/]/g, ".");

/** A name can hold spaces, so they part only words that each look like a pattern. @param {string} text */
const typedPatterns = (text) =>
  text.split(/[,;]/).flatMap((item) => {
    const words = item.match(/\S+/g) ?? [];
    return words.every((word) => /[.:/*]/.test(word)) ? words : [item.trim()];
  });

/**
 * @param {EventType[]} types
 * @param {string[]} current
 */
export function eventPicker(types, current) {
  const offered = types.filter((type) => !type.pollOnly);
  const families = Map.groupBy(offered, ({ event }) => /^[^.]+(?=\.)/.exec(canonical(event))?.[0] ?? "");
  /** Each box's value is its pattern, spelled as the webhook has it. @type {HTMLInputElement[]} */
  const boxes = [];
  /** @param {string} pattern */
  function box(pattern) {
    const held = current.find((other) => canonical(other) === canonical(pattern));
    const element = input({ type: "checkbox", value: held ?? pattern, checked: Boolean(held) });
    boxes.push(element);
    return element;
  }
  const search = input({
    type: "search",
    ariaLabel: "Search event types",
    placeholder: "Search event types",
  });
  const groups = [...families].map(([family, members]) => familyGroup(family, members, box, search));
  const everything = current.length === 1 && current[0] === "*";
  const unlisted = everything ? [] : current.filter((pattern) => !boxes.some((box) => box.value === pattern));
  const others = input({ defaultValue: unlisted.join(", "), placeholder: "order.created, refund.*" });
  // Enter in the search box should not save the webhook.
  search.onkeydown = (event) => event.key !== "Enter";

  const choices = h(
    "div",
    { className: "stack", hidden: everything },
    offered.length > 0 && h("div", { className: "picker" }, search, h("div", {}, groups)),
    field(
      offered.length ? "Other patterns" : "Patterns",
      others,
      "Event names, or name.* for a whole family.",
    ),
  );
  const name = newId();
  const all = input({ type: "radio", name, checked: everything });
  const some = input({ type: "radio", name, checked: !everything });
  all.onchange = some.onchange = () => (choices.hidden = all.checked);
  const modes = h(
    "div",
    { className: "actions modes" },
    field("All events", all),
    field("Selected events", some),
  );

  return {
    element: h("fieldset", {}, h("legend", {}, "Events"), modes, choices),
    /** Patterns that stay keep their place and spelling. */
    read() {
      if (all.checked) return ["*"];
      const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
      const chosen = new Set([
        ...ticked,
        ...(others.value === others.defaultValue ? unlisted : typedPatterns(others.value)),
      ]);
      return [...new Set([...current.filter((pattern) => chosen.has(pattern)), ...chosen])];
    },
  };
}

/**
 * @param {string} family Empty for names without a dot.
 * @param {EventType[]} members
 * @param {(pattern: string) => HTMLInputElement} box
 * @param {HTMLInputElement} search
 */
function familyGroup(family, members, box, search) {
  const whole = family ? box(`${family}.*`) : undefined;
  const boxes = members.map((type) => box(type.event));
  const rows = members.map((type, index) => field(type.event, boxes[index], type.description));
  const list = h("fieldset", { ariaLabel: family || "Other" }, rows);
  const group = h("div", { className: "family" }, whole && field(`All ${family} events`, whole), list);
  // The members keep their own ticks, for when the family is unticked again.
  function cover() {
    list.disabled = Boolean(whole?.checked);
    for (const member of boxes) member.indeterminate = list.disabled;
  }
  whole?.addEventListener("change", cover);
  cover();
  search.addEventListener("input", () => {
    rows.forEach((row, index) => (row.hidden = !mentions(members[index], search.value)));
    group.hidden = rows.every((row) => row.hidden);
  });
  return group;
}
