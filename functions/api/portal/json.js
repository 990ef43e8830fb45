// JSON handled as text. JSON.parse rounds long numbers, respells 2.50 and reorders numeric keys,
// so payloads never pass through it.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]|[^\s"{}[\]:,]+/g;

/** @param {string} token */
const nesting = (token) => (token === "{" || token === "[" ? 1 : token === "}" || token === "]" ? -1 : 0);

/**
 * Parses JSON, but leaves the members at `paths` as their exact text.
 * @param {string} text
 * @param {string[]} paths Keys joined by dots. Arrays add nothing to a path.
 * @returns {any}
 */
export function parseKeeping(text, paths) {
  const tokens = text.matchAll(TOKEN);
  /** @type {string[]} */
  const keys = [];
  let [quoted, copied, previous] = ["", 0, ""];
  for (const [token] of tokens) {
    if (token === "{") keys.push("");
    if (token === "}") keys.pop();
    if (token === ":") {
      keys[keys.length - 1] = previous.slice(1, -1);
      if (paths.includes(keys.join("."))) {
        const [start, end] = skipValue(tokens);
        quoted += text.slice(copied, start) + JSON.stringify(text.slice(start, end));
        copied = end;
      }
    }
    previous = token;
  }
  return JSON.parse(quoted + text.slice(copied));
}

/**
 * Consumes one value, and returns where it starts and ends.
 * @param {Iterator<RegExpExecArray>} tokens
 * @returns {[number, number]}
 */
function skipValue(tokens) {
  const first = tokens.next().value;
  let last = first;
  for (let depth = nesting(first[0]); depth > 0; depth += nesting(last[0])) last = tokens.next().value;
  return [first.index, last.index + last[0].length];
}

/**
 * Writes an object whose members are already JSON text.
 * @param {Record<string, string>} members
 */
export function objectOf(members) {
  const pairs = Object.entries(members).map(([name, text]) => `${JSON.stringify(name)}:${text}`);
  return `{${pairs.join(",")}}`;
}

/**
 * The reverse of `objectOf`. `null` has no members.
 * @param {string} text
 * @returns {Record<string, string>}
 */
export const membersOf = (text) => parseKeeping(text, Object.keys(JSON.parse(text) ?? {})) ?? {};

/**
 * Indents JSON. Only the space between tokens changes.
 * @param {string} text
 */
export function indent(text) {
  let [indented, depth, previous] = ["", 0, ""];
  for (const [token] of text.matchAll(TOKEN)) {
    const [opened, closes] = [nesting(previous) > 0, nesting(token) < 0];
    if (opened) depth++;
    if (closes) depth--;
    if (opened !== closes || previous === ",") indented += `\n${"  ".repeat(depth)}`;
    indented += token === ":" ? ": " : token;
    previous = token;
  }
  return indented;
}
