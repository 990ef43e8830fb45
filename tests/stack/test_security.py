"""The settings that a security review asks about."""

import json
import re

import pytest
import template
from stack import Stack, Tenant

TEMPLATE = template.read()
NOTHING = {"Ref": "AWS::NoValue"}


def stage(stack, api, name):
    return stack.emulator.client("apigatewayv2").get_stage(ApiId=stack.ids[api], StageName=name)


def settings(stack):
    client = stack.emulator.client
    table = client("dynamodb").describe_table(TableName=stack.outputs["TableName"])["Table"]
    rotation = client("kms").get_key_rotation_status(KeyId=stack.outputs["KeyArn"])
    stages = [stage(stack, "HttpApi", "$default"), stage(stack, "StreamApi", "live")]
    apis = [client("apigatewayv2").get_api(ApiId=stack.ids[it]) for it in ["HttpApi", "StreamApi"]]
    functions = [
        client("lambda").get_function_configuration(FunctionName=stack.ids[name])
        for name in template.resources(TEMPLATE, "AWS::Serverless::Function")
    ]
    roles = [
        client("iam").list_attached_role_policies(RoleName=stack.ids[name])["AttachedPolicies"]
        for name in template.resources(TEMPLATE, "AWS::IAM::Role")
    ]
    return {
        "protected": table["DeletionProtectionEnabled"],
        "rotates": rotation["KeyRotationEnabled"],
        "logged": [bool(it.get("AccessLogSettings")) for it in stages],
        "closed": [it["DisableExecuteApiEndpoint"] for it in apis],
        "tracing": {it["TracingConfig"]["Mode"] for it in functions},
        "may trace": {"TraceWriting" in json.dumps(it) for it in roles},
    }


def test_the_defaults(stack):
    assert settings(stack) == {
        "protected": True,
        "rotates": True,
        "logged": [True, False],
        "closed": [False, False],
        "tracing": {"PassThrough"},
        "may trace": {False},
    }


def test_each_default_can_be_changed(emulator, packaged, request):
    stack = Stack(
        emulator,
        packaged,
        "reviewed",
        DeletionProtection="false",
        KeyRotation="false",
        AccessLogs="all",
        Tracing="true",
        DisableExecuteApiEndpoint="true",
        StreamDomainName="live.example.com",
        CertificateArn="arn:aws:acm:us-east-1:000000000000:certificate/1",
        PublicUrl="https://front.example.com",
    )
    request.addfinalizer(stack.delete)
    assert settings(stack) == {
        "protected": False,
        "rotates": False,
        "logged": [True, True],
        # The HTTP API has no other name to answer under.
        "closed": [False, True],
        "tracing": {"Active"},
        "may trace": {True},
    }
    function = emulator.client("lambda").get_function_configuration(
        FunctionName=stack.ids["StreamFunction"]
    )
    endpoint = function["Environment"]["Variables"]["HOOKWELL_SOCKETS_ENDPOINT"]
    assert endpoint == "https://live.example.com"
    link = Tenant(stack).call("POST", "/portal-links")["url"]
    assert link.startswith("https://front.example.com/portal#")


def test_every_role_takes_the_boundary_and_every_function_a_reservation():
    """The emulator drops both settings. A role that SAM made would have no boundary."""
    roles = template.resources(TEMPLATE, "AWS::IAM::Role")
    for name, function in template.resources(TEMPLATE, "AWS::Serverless::Function").items():
        role = roles.pop(function["Properties"]["Role"]["Fn::GetAtt"][0])
        boundary = ["HasBoundary", {"Ref": "PermissionsBoundary"}, NOTHING]
        assert role["Properties"]["PermissionsBoundary"] == {"Fn::If": boundary}

        condition, amount, otherwise = function["Properties"]["ReservedConcurrentExecutions"][
            "Fn::If"
        ]
        assert amount == {"Ref": name.replace("Function", "ReservedConcurrency")}
        # Lambda takes a reservation of 0 to mean that the function may never run.
        assert TEMPLATE["Conditions"][condition] == {"Fn::Not": [{"Fn::Equals": [amount, 0]}]}
        assert otherwise == NOTHING
    assert roles == {}


@pytest.mark.parametrize(("name", "prefix"), [("HttpStage", "Api"), ("StreamStage", "Stream")])
def test_a_stage_is_throttled_and_logs_nothing_that_can_hold_a_token(name, prefix):
    properties = TEMPLATE["Resources"][name]["Properties"]
    assert properties["DefaultRouteSettings"] == {
        "ThrottlingRateLimit": {"Ref": f"{prefix}RateLimit"},
        "ThrottlingBurstLimit": {"Ref": f"{prefix}BurstLimit"},
    }
    logged = set(re.findall(r"\$(\S+)", properties["AccessLogSettings"]["Fn::If"][1]["Format"]))
    harmless = ["requestId", "identity.sourceIp", "httpMethod", "path", "status"]
    harmless += ["responseLatency", "eventType", "connectionId"]
    assert logged <= {f"context.{variable}" for variable in harmless}
    # API Gateway refuses a format without it.
    assert "context.requestId" in logged
