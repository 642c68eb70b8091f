"""Pinned code is restored unless it is a stub, and an import keeps handler and code together."""

from harness import Lab, expect, zip_bytes

NO_CONTROL = "OpenTofu does not tell a stub from the real code"
PINS = ("file", "witness", "s3")
EDITED, SHIPPED = ([f"{pin}-{fate}" for pin in PINS] for fate in ("edited", "shipped"))
LARGER = "-var=memory=256"


def expect_function(lab: Lab, name: str, package: bytes, handler: str, after: str) -> None:
    lab.expect_code(package, after, name)
    live = lab.function(name)["Handler"]
    expect(live == handler, f"after {after}, the handler of {name} is {live}")


def check(lab: Lab) -> str:
    declared, application = lab.path("code.zip").read_bytes(), zip_bytes("application" * 1000)
    role = lab.use_outside_role()
    lab.aws.client("s3").create_bucket(Bucket="packages")
    lab.aws.client("s3").put_object(Bucket="packages", Key="code.zip", Body=declared)
    for name, package in (("old-version", zip_bytes("old")), ("application", application)):
        lab.aws.client("lambda").create_function(
            FunctionName=name,
            Role=role,
            Handler="app.main",
            Runtime="nodejs20.x",
            Code={"ZipFile": package},
        )
    lab.apply()
    expect_function(lab, "old-version", declared, "index.handler", "the import")
    expect_function(lab, "application", application, "app.main", "the import")

    lab.ship(zip_bytes("edit"), *EDITED)
    lab.ship(application, *SHIPPED)
    lab.plan(LARGER)
    lab.succeed("apply", "saved.plan")
    lab.expect_code(declared, "a change of memory", *EDITED)
    lab.expect_code(application, "a change of memory", *SHIPPED)
    expect_function(lab, "application", application, "app.main", "a change of memory")
    sizes = {lab.function(name)["MemorySize"] for name in (*SHIPPED, "application")}
    expect(sizes == {256}, "the change of memory was left out")
    lab.expect_empty_plan("once the state holds the releases", LARGER)

    imported = '-repair=aws_lambda_function.imported["application"]'
    lab.apply(LARGER, "-drift=aws_lambda_function.pinned=repair", imported)
    lab.expect_code(declared, "the repair", *SHIPPED)
    expect_function(lab, "application", declared, "index.handler", "the repair")
    return "edits were undone, releases were kept, and no handler lacked its code"
