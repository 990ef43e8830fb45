// cdk deploy --app "node example/app.js" --context bundle=FOLDER

import { App, CfnOutput, Stack } from "aws-cdk-lib";
import { EventBus } from "aws-cdk-lib/aws-events";
import { Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { Hookwell } from "hookwell-cdk";

const app = new App();
const stack = new Stack(app, "Webhooks");
const bus = new EventBus(stack, "Bus");

const hookwell = new Hookwell(stack, "Hookwell", {
  bundle: app.node.getContext("bundle"),
  retention: "90d",
  ingestEventBus: bus.eventBusName,
  ingestEventPattern: { source: ["shop"] },
});

const orders = new Role(stack, "Orders", { assumedBy: new ServicePrincipal("ecs-tasks.amazonaws.com") });
hookwell.grantPublish(orders);

new CfnOutput(stack, "ApiUrl", { value: hookwell.apiUrl });
new CfnOutput(stack, "IngestQueueUrl", { value: hookwell.ingestQueueUrl });
