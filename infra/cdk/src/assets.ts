import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { Stage, Token } from "aws-cdk-lib";
import { Asset } from "aws-cdk-lib/aws-s3-assets";
import type { Construct } from "constructs";

const CODE_KEY = /(?<=Key: )functions\/(\w+)-[0-9a-f]+\.zip/g;

/** Makes assets of a bundle's zips and template. Returns the template, whose bucket holds them all. */
export function bundleAssets(scope: Construct, bundle: string): Asset {
  const path = join(bundle, "template.yaml");
  const source = existsSync(path) ? readFileSync(path, "utf8") : "";
  if (source.search(CODE_KEY) < 0) {
    throw new Error(`${bundle} is not a Hookwell release bundle. infra/release/bundle.py makes one.`);
  }

  // The CDK chooses an asset's key, so the template has to follow.
  const template = source.replace(CODE_KEY, (key, name: string) => {
    const { s3ObjectKey } = new Asset(scope, `Code-${name}`, { path: join(bundle, key) });
    if (Token.isUnresolved(s3ObjectKey)) {
      throw new Error(
        "Hookwell needs asset keys that are known at synthesis, as the default synthesizer's are.",
      );
    }
    return JSON.stringify(s3ObjectKey);
  });
  const copy = join(Stage.of(scope)!.outdir, `hookwell-${scope.node.addr}.yaml`);
  writeFileSync(copy, template);
  return new Asset(scope, "Template", { path: copy });
}
