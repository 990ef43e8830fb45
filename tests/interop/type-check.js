// TypeScript's verdict on files that exist only in memory.

import assert from "node:assert/strict";
import { basename, join } from "node:path";

import ts from "typescript";

export function typeCheck(files) {
  const options = { strict: true, skipLibCheck: true, types: [], module: ts.ModuleKind.Preserve, target: ts.ScriptTarget.ES2022 };
  const host = ts.createCompilerHost(options);
  const paths = Object.keys(files).map((name) => join(import.meta.dirname, name));
  host.fileExists = (path) => paths.includes(path) || ts.sys.fileExists(path);
  host.readFile = (path) => (paths.includes(path) ? files[basename(path)] : ts.sys.readFile(path));
  const program = ts.createProgram(paths, options, host);
  assert.equal(ts.formatDiagnostics(ts.getPreEmitDiagnostics(program), host), "");
}
