"""template.yaml, and the few changes that the emulator needs."""

import json

import yaml
from emulator import ROOT

SOURCE = ROOT / "template.yaml"


class Loader(yaml.SafeLoader):
    """Reads `!Name value` as CloudFormation's long form."""


def intrinsic(loader, name, node):
    if isinstance(node, yaml.SequenceNode):
        value = loader.construct_sequence(node, deep=True)
    else:
        value = loader.construct_scalar(node)
    if name == "GetAtt":
        value = value.split(".", 1)
    return {name if name in ("Ref", "Condition") else f"Fn::{name}": value}


Loader.add_multi_constructor("!", intrinsic)


def read(path=SOURCE):
    return yaml.load(path.read_text(), Loader)


def resources(template, kind):
    return {name: entry for name, entry in template["Resources"].items() if entry["Type"] == kind}


def statements(role):
    return role["Properties"]["Policies"][0]["PolicyDocument"]["Statement"]


def with_numbers_filled_in(template, given):
    """The emulator leaves a Number parameter as text, and then fails to compare it."""
    text = json.dumps(template)
    for name, parameter in template["Parameters"].items():
        if parameter["Type"] == "Number":
            value = given.get(name, parameter["Default"])
            text = text.replace(json.dumps({"Ref": name}), str(value))
    return text


def work_round_emulator(template, emulator):
    # It serves every API under a path of its one address.
    variables = template["Resources"]["StreamFunction"]["Properties"]["Environment"]["Variables"]
    endpoint = variables["HOOKWELL_SOCKETS_ENDPOINT"]
    endpoint = endpoint["Fn::If"][-1] if "Fn::If" in endpoint else endpoint
    on_aws = "https://${StreamApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}"
    assert endpoint["Fn::Sub"].startswith(on_aws)
    emulated = emulator.url + "/_aws/execute-api/${StreamApi}"
    endpoint["Fn::Sub"] = endpoint["Fn::Sub"].replace(on_aws, emulated)

    # It gives the external id only to a role's trust policy, not to the caller's own.
    if policy := template["Resources"].get("CustomerRoles"):  # Format 1 has none.
        del policy["Properties"]["PolicyDocument"]["Statement"][0]["Condition"]

    for role in resources(template, "AWS::IAM::Role").values():
        for statement in statements(role):
            # AWS allows SendMessageBatch under sqs:SendMessage.
            if "sqs:SendMessage" in statement.get("Action", []):
                statement["Action"].append("sqs:SendMessageBatch")
            # It does not give IAM the encryption context. The adapter's own test compares them.
            if "kms:Decrypt" in statement.get("Action", []):
                del statement["Condition"]
            # A secret's Ref is its ARN on AWS, and its name here.
            if statement.get("Resource") == {"Ref": "AdminKey"}:
                arn = "arn:aws:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AdminKey}*"
                statement["Resource"] = {"Fn::Sub": arn}
