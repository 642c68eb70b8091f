"""The demo's five cases as Pulumi programs, in any language. No program has a `dependsOn`."""

from harness import ssm_needs, zip_bytes

from .support import Project


def mapping_waits_for_its_policy(test: Project) -> None:
    test.load("mapping")
    test.aws.latency["AttachRolePolicy"] = 9  # outlasts the provider's wait for a new function
    test.aws.client("sqs").create_queue(QueueName="jobs")
    test.assert_says(test.up(), "Order", "aws_lambda_event_source_mapping.jobs", "Plan: 5 to add")
    test.assertEqual([call.error for call in test.lab.calls("CreateEventSourceMapping")], [None])


def grant_goes_first_and_a_console_edit_is_undone(test: Project) -> None:
    lab, handler = test.lab, "handler/index.js"
    test.write(handler, "exports.handler = async () => 'v1';")
    test.configure({"apps": ["first"]})
    test.load("grant")
    test.aws.rules.needs = ssm_needs
    with lab.setup():
        test.up("-rules=off")
    test.configure({"apps": ["first", "second"]})
    test.up()
    lab.expect_no_violations()
    deployed = lab.function("worker")
    test.assertIn("/second/", str(deployed["Environment"]))

    test.aws.client("lambda").update_function_code(FunctionName="worker", ZipFile=zip_bytes("edit"))
    ((address, action),) = test.actions().items()
    test.assertEqual(action, "update")
    test.assert_says(lab.run("drift").output, address, "code")
    test.assert_says(lab.succeed("why", "-plan=saved.plan", address).output, address, "code")
    lab.apply("saved.plan")
    test.assertEqual(lab.function("worker")["CodeSha256"], deployed["CodeSha256"])
    (test.folder / handler).touch()
    lab.expect_empty_plan("after the repair")


def nothing_is_planned_for_a_phantom(test: Project) -> None:
    lab, functions = test.lab, test.aws.client("lambda")
    test.load("phantom")
    with lab.setup():
        test.up()
    shipped = functions.update_function_code(FunctionName="shipped", ZipFile=zip_bytes("real"))
    functions.tag_resource(Resource=lab.function("shipped")["FunctionArn"], Tags={"version": "42"})
    test.assertIn("No changes.", test.up())
    lab.expect_no_writes("in the second apply")

    test.configure({"description": "changed"})
    test.up()
    cloudfront = test.aws.client("cloudfront")
    (site,) = cloudfront.list_distributions()["DistributionList"]["Items"]
    test.assertIn(":function:router:2", str(cloudfront.get_distribution_config(Id=site["Id"])))
    test.assertEqual(lab.function("shipped")["CodeSha256"], shipped["CodeSha256"])


def cluster_applies_or_is_refused_early(test: Project, place: str) -> None:
    lab = test.lab
    test.configure({"malformed": True})
    test.load("eks")
    test.assert_says(test.refusal("up", "-auto-approve"), place, "instanceRoles[1] must be an IAM")
    lab.expect_no_writes("with a malformed role")

    test.configure({})
    test.aws.latency["AttachRolePolicy"] = 1
    shown = test.up()
    test.assert_says(shown, "Order", "role1-AmazonEKS_CNI_Policy", "aws_eks_node_group", "Plan:")
    test.assert_says(shown, "Built-in eks.Cluster", "aws-auth")
    lab.expect_no_violations()
    outputs, eks = test.outputs(), test.aws.client("eks")
    name = outputs["clusterName"]
    server = outputs["kubeconfig"]["clusters"][0]["cluster"]["server"]
    test.assertEqual(server, eks.describe_cluster(name=name)["cluster"]["endpoint"])
    test.assertEqual(len(groups := eks.list_nodegroups(clusterName=name)["nodegroups"]), 2)
    test.assertIn(outputs["groupName"], groups)
    lab.expect_empty_plan("after the apply")
