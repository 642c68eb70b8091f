"""The parts of Pulumi's packages that the cases in founding.py do not use."""

from strict_aws import ACCOUNT

from .support import Project

ARN = f"arn:aws:iam::{ACCOUNT}"


class Packages(Project):
    def test_mappings_are_checked_and_become_access_entries(self) -> None:
        program = """
            const assumeRolePolicy = aws.iam.assumeRolePolicyForPrincipal({ Service: "ec2.amazonaws.com" });
            const admin = new aws.iam.Role("admin", { name: "admin", assumeRolePolicy });
            new eks.Cluster("main", {
                name: "main", version: "1.31", desiredCapacity: 1, %s
                roleMappings: [{ roleArn: admin.arn, username: "admin", groups: ["system:masters"] }],
                userMappings: [{ userArn: "%s", username: "ann", groups: ["viewers"] }],
            });
        """
        self.program(program % ("gpu: true,", "ann"), "aws eks")
        refused = self.refusal()
        self.assertIn("the input gpu of eks:index:Cluster", refused)
        self.assertIn("userMappings[0].userArn must be the ARN of an IAM user", refused)
        self.program(program % ("", f"{ARN}:user/ann"), "aws eks")
        self.assert_says(self.up(), "access entries", "managed node group")
        self.lab.expect_no_violations()
        eks = self.aws.eks
        self.assertEqual(eks.entries["main", f"{ARN}:user/ann"]["kubernetesGroups"], ["viewers"])
        self.assertIn("ClusterAdminPolicy", str(eks.policies["main", f"{ARN}:role/admin"]))
        self.lab.expect_empty_plan("after the apply")
        self.lab.succeed("destroy", "-auto-approve")
        self.assertEqual(self.aws.client("eks").list_clusters()["clusters"], [])

    def test_the_previous_aws_sdk_callbacks_and_archives(self) -> None:
        self.program(
            """
            const old = require("pulumi-aws-6");
            const provider = new old.Provider("old", { region: "us-east-1" });
            const group = new old.cloudwatch.LogGroup("logs", {}, { provider });
            new aws.lambda.CallbackFunction("inline", {
                callback: async () => group.arn.get(),
                policies: [],
                runtime: "nodejs20.x",
            });
            const sources = [{ filename: "a.txt", content: "a" }];
            exports.size = archive.getFileOutput({ type: "zip", outputPath: "a.zip", sources }).outputSize;
            """,
            "aws archive",
        )
        self.assertIn("3 added", self.up())
        self.assertEqual(self.outputs()["size"], (self.folder / "a.zip").stat().st_size)
        self.lab.expect_empty_plan("after the apply")
