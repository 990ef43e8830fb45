import json
import re

import pytest
import template
from emulator import ROOT
from stack import Stack, Tenant

TEMPLATE = template.read()


def test_the_template_passes_the_linter(emulator):
    assert "is a valid SAM Template" in emulator.sam("validate", "--lint", "-t", template.SOURCE)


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
        function = defaults | resources[name]["Properties"]
        assert function["RecursiveLoop"] == "Allow"
        for event in (it for it in function["Events"].values() if it["Type"] == "SQS"):
            queue = resources[event["Properties"]["Queue"]["Fn::GetAtt"][0]]["Properties"]
            assert queue["VisibilityTimeout"] >= 6 * function["Timeout"]
            assert event["Properties"]["FunctionResponseTypes"] == ["ReportBatchItemFailures"]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Retention", ["90s", "12h", "30d", "3650d"], ["", "0d", "30", "3651d", "1w"]),
        ("AllowNets", ["", "10.0.0.0/8", "10.0.0.0/8, fd00::/8"], ["10.0.0.1", "intranet/8"]),
        ("PortalFrameOrigins", ["", "http://localhost:3000"], ["app.example.com", "https://a/b"]),
    ],
)
def test_a_mistyped_parameter_is_refused_before_it_reaches_a_function(name, good, bad):
    pattern = TEMPLATE["Parameters"][name]["AllowedPattern"]
    assert [value for value in good + bad if re.fullmatch(pattern, value)] == good


def test_the_docs_cover_every_parameter_and_alarm():
    deploying = (ROOT / "docs/deploying.md").read_text(encoding="utf-8")
    runbook = (ROOT / "docs/runbook.md").read_text(encoding="utf-8")
    assert [name for name in TEMPLATE["Parameters"] if f"`{name}`" not in deploying] == []
    alarms = template.resources(TEMPLATE, "AWS::CloudWatch::Alarm")
    assert [name for name in alarms if f"`{name}`" not in runbook] == []
