import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import { parse } from "yaml";

export const root = join(import.meta.dirname, "../../..");
export const scratch = mkdtempSync(join(tmpdir(), "hookwell-cdk-"));
after(() => rmSync(scratch, { recursive: true }));

// Synthesis runs no function, so an x86_64 header will do for each.
for (const name of ["api", "ingest", "fanout", "delivery", "stream", "hookwell"]) {
  writeFileSync(join(scratch, name), `\x7fELF${"\0".repeat(14)}\x3e\0${name}`);
}
const bundler = [join(root, "infra/release/bundle.py"), "x86_64", "--binaries", scratch, "--out", scratch];
export const bundle = execFileSync("python3", bundler, { encoding: "utf8" }).trim();

/** Drops CloudFormation's tags: `!Ref Name` reads as "Name". */
export function readTemplate(path = join(bundle, "template.yaml")) {
  return parse(readFileSync(path, "utf8"), { logLevel: "error" });
}
