"""Changed data and outside additions are reported, and only -repair restores the data."""

from harness import Lab, expect, zip_bytes

NO_CONTROL = "OpenTofu reports none of these"
REPAIRABLE = (
    "aws_lambda_function.worker",
    "aws_s3_object.settings",
    "aws_secretsmanager_secret_version.token",
)
POLICY = (
    '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}'
)


def meddle(lab: Lab, package: bytes) -> dict[str, list[str]]:
    """Returns what was added, by the rule that should report it."""
    s3, iam, ec2 = map(lab.aws.client, ("s3", "iam", "ec2"))
    s3.put_object(Bucket="data", Key="code.zip", Body=package)
    s3.put_object(Bucket="data", Key="settings", Body=b"edited")
    lab.aws.client("secretsmanager").put_secret_value(SecretId="token", SecretString="new-secret")
    admin = iam.create_policy(PolicyName="admin", PolicyDocument=POLICY)["Policy"]["Arn"]
    iam.attach_role_policy(RoleName="worker", PolicyArn=admin)
    iam.put_role_policy(RoleName="worker", PolicyName="hotfix", PolicyDocument=POLICY)
    ec2.authorize_security_group_ingress(
        GroupName="web", IpProtocol="tcp", FromPort=443, ToPort=443, CidrIp="0.0.0.0/0"
    )
    return {
        "aws.drift.attached-policy": [admin],
        "aws.drift.inline-policy": ["hotfix"],
        "aws.drift.ingress-rule": ["tcp 443 0.0.0.0/0"],
    }


def expect_reports(lab: Lab, added: dict[str, list[str]], offers: tuple[str, ...] = ()) -> None:
    lab.expect_empty_plan("with only reported drift")
    findings = lab.remarks()["findings"]
    additions = {it["rule"]: it["members"] for it in findings if it["kind"] == "addition"}
    expect(additions == added, f"the additions are {additions}")
    offered = tuple(it["address"] for it in findings if it["kind"] != "addition")
    expect(offered == offers, f"repairs are offered for {offered}")


def check(lab: Lab) -> str:
    s3, package = lab.aws.client("s3"), zip_bytes("newer")
    s3.create_bucket(Bucket="data")
    s3.put_object(Bucket="data", Key="code.zip", Body=lab.path("code.zip").read_bytes())
    lab.path("trueup.toml").write_text("waits.default = 0\n")
    with lab.setup():
        lab.apply()
    expect_reports(lab, {})
    added = meddle(lab, package)
    output = lab.apply().output
    lab.expect_no_writes("for drift that is only reported")
    expect("-secret" not in output, "a secret value was shown")
    expect_reports(lab, added, REPAIRABLE)
    targeted = lab.succeed("plan", "-target=aws_iam_role.worker").output
    expect("policy/admin" in targeted and "policy/logs" not in targeted, "-target misreports")

    lab.apply(*(f"-repair={address}" for address in REPAIRABLE))
    body = s3.get_object(Bucket="data", Key="settings")["Body"].read()
    secret = lab.aws.client("secretsmanager").get_secret_value(SecretId="token")["SecretString"]
    expect((body, secret) == (b"declared", "declared-secret"), "-repair did not restore the data")
    lab.expect_code(package, "-repair", "worker")
    expect_reports(lab, added)
    return "six kinds of drift were reported; the data was restored and the additions kept"
