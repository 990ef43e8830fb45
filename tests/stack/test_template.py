import json
import re

import pytest
import template
from emulator import ROOT
from stack import Stack, Tenant
from waiting import eventually

TEMPLATE = template.read()


def test_the_template_passes_the_linter(emulator):
    assert "is a valid SAM Template" in emulator.sam("validate", "--lint", "-t", template.SOURCE)


def test_the_template_has_nothing_that_terraform_cannot_parse():
    """Its AWS provider reads the template back, and fails on `{ Value: !Ref AWS::StackName }`."""
    assert re.findall(r"!Ref AWS::\w+ }", template.SOURCE.read_text()) == []


def test_the_optional_parts_deploy_and_the_settings_reach_the_api(emulator, packaged):
    topic = emulator.client("sns").create_topic(Name="alarms")["TopicArn"]
    logo = "data:image/png;base64,AAAA"
    stack = Stack(
        emulator,
        packaged,
        "everything",
        PublicCatalog="true",
        PortalName="Acme & Sons",
        PortalLogo=logo,
        PortalColor="#123abc",
        PortalFrameOrigins="https://app.example.com, https://*.example.org",
        AlarmTopicArn=topic,
        CreateDashboard="true",
        DomainName="hooks.example.com",
        StreamDomainName="stream.example.com",
        CertificateArn="arn:aws:acm:us-east-1:000000000000:certificate/1",
        SubnetIds="subnet-0000000a,subnet-0000000b",
        SecurityGroupIds="sg-0000000a",
    )
    assert stack.http.get(stack.url + "/v1/events/catalog").status_code == 200
    portal = stack.http.get(stack.url + "/portal")
    assert all(text in portal.text for text in ["Acme &amp; Sons", logo, "#123abc"])
    framing = "frame-ancestors https://app.example.com https://*.example.org"
    assert framing in portal.headers["Content-Security-Policy"]
    link = Tenant(stack).call("POST", "/portal-links")["url"]
    assert link.startswith("https://hooks.example.com/portal#")
    assert stack.outputs["StreamUrl"] == "wss://stream.example.com"

    watch = emulator.client("cloudwatch")
    alarms = watch.describe_alarms(AlarmNamePrefix="everything")["MetricAlarms"]
    assert {tuple(alarm["AlarmActions"]) for alarm in alarms} == {(topic,)}
    dashboard = watch.get_dashboard(DashboardName=stack.ids["Dashboard"])["DashboardBody"]
    assert json.loads(dashboard)["widgets"]
    iam = emulator.client("iam")
    policy = iam.get_role_policy(RoleName=stack.ids["DeliveryRole"], PolicyName="delivery")
    assert "ec2:CreateNetworkInterface" in json.dumps(policy["PolicyDocument"])
    stack.delete()


def test_the_default_stack_keeps_its_catalog_private(stack):
    assert stack.http.get(stack.url + "/healthz").status_code == 200
    assert stack.http.get(stack.url + "/v1/events/catalog").status_code == 401


def test_what_only_aws_would_enforce():
    """The emulator has no loop detection, and would not show a message coming back too soon."""
    resources, defaults = TEMPLATE["Resources"], TEMPLATE["Globals"]["Function"]
    for name in ["DeliveryFunction", "StreamFunction"]:
        assert resources[name]["Properties"]["RecursiveLoop"] == "Allow"
    for name in ["IngestFunction", "DeliveryFunction", "StreamFunction"]:
        function = defaults | resources[name]["Properties"]
        for event in (it for it in function["Events"].values() if it["Type"] == "SQS"):
            queue = resources[event["Properties"]["Queue"]["Fn::GetAtt"][0]]["Properties"]
            assert queue["VisibilityTimeout"] >= 6 * function["Timeout"]
            assert event["Properties"]["FunctionResponseTypes"] == ["ReportBatchItemFailures"]


def test_the_longest_settings_fit_the_api_functions_environment():
    """Lambda measures the variables as JSON, and allows 4 KB."""
    longest = {
        "HOOKWELL_STACK": 128,
        "HOOKWELL_TABLE": 255,
        "HOOKWELL_RETENTION": len("3650d"),
        "HOOKWELL_ALLOW_OWN_ACCOUNT": len("false"),
        "HOOKWELL_PUBLIC_CATALOG": len("false"),
        "HOOKWELL_KMS_KEY": 90,
        "HOOKWELL_ADMIN_SECRET": 110,
        "HOOKWELL_DEFAULT_PROFILE": 64,
        "HOOKWELL_PUBLIC_URL": len("https://") + 120,
        "HOOKWELL_PORTAL_COLOR": len("#4f46e5"),
    }
    owners = [TEMPLATE["Globals"]["Function"], TEMPLATE["Resources"]["ApiFunction"]["Properties"]]
    filled = {
        name: "x" * (longest.get(name) or TEMPLATE["Parameters"][value["Ref"]]["MaxLength"])
        for owner in owners
        for name, value in owner["Environment"]["Variables"].items()
    }
    assert len(json.dumps(filled, separators=(",", ":"))) <= 4096


def test_a_bus_and_a_topic_lead_to_the_ingest_queue_and_no_one_else_may_send(emulator, packaged):
    events, sns, sqs = (emulator.client(service) for service in ["events", "sns", "sqs"])
    events.create_event_bus(Name="wired")
    topic = sns.create_topic(Name="wired")["TopicArn"]
    sources = {"IngestEventBus": "wired", "IngestEventPattern": '{"source": ["shop"]}'}
    stack = Stack(emulator, packaged, "wired", IngestTopicArn=topic, **sources)
    with stack.paused("IngestFunctionMessages"):
        entry = {"EventBusName": "wired", "DetailType": "order.paid", "Detail": "{}"}
        events.put_events(Entries=[entry | {"Source": source} for source in ["other", "shop"]])
        sent = sns.publish(TopicArn=topic, Message="{}")["MessageId"]
        eventually(lambda: len(stack.messages("IngestQueue")) >= 2, "both messages")
        bodies = [json.loads(message["Body"]) for message in stack.messages("IngestQueue")]
        assert sorted(it.get("source") or it["MessageId"] for it in bodies) == [sent, "shop"]
        sqs.purge_queue(QueueUrl=stack.outputs["IngestQueueUrl"])

    [rule] = events.list_rules(EventBusName="wired")["Rules"]
    for queue in ["IngestQueueUrl", "IngestRejectedQueue"]:
        found = sqs.get_queue_attributes(QueueUrl=stack.outputs[queue], AttributeNames=["All"])
        senders = {
            it["Principal"]["Service"]: it["Condition"]["ArnEquals"]["aws:SourceArn"]
            for it in json.loads(found["Attributes"]["Policy"])["Statement"]
        }
        assert senders == {"events.amazonaws.com": rule["Arn"], "sns.amazonaws.com": topic}
    stack.delete()


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Retention", ["90s", "12h", "30d", "3650d"], ["", "0d", "30", "3651d", "1w"]),
        ("AllowNets", ["", "10.0.0.0/8", "10.0.0.0/8, fd00::/8"], ["10.0.0.1", "intranet/8"]),
        ("PortalFrameOrigins", ["", "http://localhost:3000"], ["app.example.com", "https://a/b"]),
        ("PublicUrl", ["", "https://a.example.com"], ["a.example.com", "https://a.example.com/"]),
        ("IngestTenantPointer", ["/account", "/detail/a b"], ["", "detail.tenant", "$.detail"]),
        ("IngestEventPattern", ["", '{\n  "source": ["shop"]\n}\n'], ["shop", '["shop"]']),
    ],
)
def test_a_mistyped_parameter_is_refused_before_it_reaches_a_function(name, good, bad):
    pattern = TEMPLATE["Parameters"][name]["AllowedPattern"]
    assert [value for value in good + bad if re.fullmatch(pattern, value)] == good


def test_the_docs_cover_every_parameter_output_and_alarm():
    deploying = (ROOT / "docs/deploying.md").read_text(encoding="utf-8")
    runbook = (ROOT / "docs/runbook.md").read_text(encoding="utf-8")
    names = [*TEMPLATE["Parameters"], *TEMPLATE["Outputs"]]
    assert [name for name in names if f"`{name}`" not in deploying] == []
    alarms = template.resources(TEMPLATE, "AWS::CloudWatch::Alarm")
    assert [name for name in alarms if f"`{name}`" not in runbook] == []
