"""Resources that a preview misses, since the program declares them in a callback."""

from .support import Project

PET = "random_pet"


class Callbacks(Project):
    def version(self, number: int, body: str, options: str = "{}", packages: str = "") -> None:
        """Each version replaces `source`, so its preview misses all that `body` declares."""
        program = f"""
            const v = {number}, keepers = {{ v: `${{v}}` }};
            const source = new random.RandomPet("source", {{ keepers }}, {options});
            exports.inner = source.id.apply(() => {{ {body} }});
        """
        self.program(program, f"random {packages}")

    def test_protect_that_arrives_with_a_replacement_keeps_the_table_and_its_items(self) -> None:
        table = """
            const key = { hashKey: `k${v}`, attributes: [{ name: `k${v}`, type: "S" }] };
            const settings = { name: "guarded", billingMode: "PAY_PER_REQUEST", ...key };
            new aws.dynamodb.Table("data", settings, { protect: v === 2 });
        """
        self.version(1, table, packages="aws")
        self.up()
        dynamodb, item = self.aws.client("dynamodb"), {"k1": {"S": "kept"}}
        dynamodb.put_item(TableName="guarded", Item=item)
        self.version(2, table, packages="aws")
        said = self.refusal("up", "-auto-approve")
        self.assert_says(said, "aws_dynamodb_table.data, which has protect set")
        self.assertEqual(dynamodb.scan(TableName="guarded")["Items"], [item])

    def test_each_option_holds(self) -> None:
        body = """
            const pet = (name, options, args = { keepers }) => new random.RandomPet(name, args, options).id;
            pet("retained", { retainOnDelete: v === 2 });
            pet("first", { deleteBeforeReplace: true });
            const ignoring = pet("ignoring", { ignoreChanges: ["keepers"] });
            const renamed = pet(`name${v}`, { aliases: v === 2 ? [{ name: "name1" }] : [] }, {});
            return [ignoring, renamed];
        """
        self.version(1, body)
        self.up()
        before = self.outputs()
        self.version(2, body)
        output = self.up()
        self.assert_says(output, "first: Destruction complete", "first: Creating")
        self.assertIn("3 added, 0 changed, 2 destroyed, 1 forgotten", output)
        self.assertEqual(self.outputs(), before)
        names = ("source", "retained", "first", "ignoring", "name2")
        self.assertEqual(self.lab.state_list(), {f"{PET}.{name}" for name in names})

    def test_a_failed_check_comes_before_the_delete_of_a_replacement(self) -> None:
        role = """
            const Statement = [{ Effect: "Allow", Action: "sts:AssumeRole", Principal: { Service: "ec2.amazonaws.com" } }];
            const role = new aws.iam.Role("role", { name: "worker", assumeRolePolicy: { Version: "2012-10-17", Statement } });
            const allowed = { Effect: "Allow", Action: "s3:GetObject", Resource: v === 1 ? "*" : undefined };
            const policy = { Version: "2012-10-17", Statement: [allowed] };
            new aws.iam.RolePolicy("grant", { name: `grant${v}`, role: role.name, policy }, { deleteBeforeReplace: true });
        """
        self.version(1, role, packages="aws")
        self.up()
        self.version(2, role, packages="aws")
        self.assert_says(self.refusal("up", "-auto-approve"), "Error", "Resource")
        policies = self.aws.client("iam").list_role_policies(RoleName="worker")
        self.assertEqual(policies["PolicyNames"], ["grant1"])

    def test_a_replacement_that_deletes_first_takes_along_only_what_cannot_outlive_it(self) -> None:
        body = """
            const bound = new random.RandomPet("bound", { prefix: source.id });
            new random.RandomPet("indirect", { prefix: bound.id });
            if (v === 1) new random.RandomPet("dropped", {}, { dependsOn: [source] });
            return new random.RandomPet("ordered", {}, { dependsOn: [source], protect: v === 2 }).id;
        """
        self.version(1, body, "{ deleteBeforeReplace: true }")
        self.up()
        before = self.outputs()
        self.version(2, body, "{ deleteBeforeReplace: true }")
        self.lab.succeed("plan", "-out=saved.plan")
        output = self.up("saved.plan")
        first = ("indirect: Destruction", "bound: Destruction", "source: Destroying")
        self.assert_says(output, *first, "indirect: Creation", "dropped: Destruction")
        self.assertIn("3 added, 0 changed, 4 destroyed", output)
        self.assertEqual(self.outputs(), before)
        self.lab.expect_empty_plan("after the replacement")

    def test_an_input_that_can_be_updated_does_not_take_its_resource_along(self) -> None:
        program = """
            const source = new aws.ssm.Parameter("source", { type: "String", value: "v", name: "s%d" }, { deleteBeforeReplace: true });
            source.arn.apply(() => {
                new aws.ssm.Parameter("reader", { type: "String", value: source.arn });
                new aws.ssm.Parameter("namesake", { type: "String", value: "v", name: pulumi.interpolate`${source.name}-twin` });
            });
        """
        self.program(program % 1, "aws")
        self.up()
        self.program(program % 2, "aws")
        output = self.up()
        self.assert_says(output, "namesake: Destruction", "source: Destroying", "reader: Modif")
        self.assertIn("2 added, 1 changed, 2 destroyed", output)

    def test_what_is_deleted_with_a_missed_resource_is_not_forgotten(self) -> None:
        body = """
            const box = new random.RandomPet("box");
            if (v === 1) new random.RandomPet("inside", {}, { deletedWith: box });
        """
        self.version(1, body)
        self.up()
        self.version(2, body)
        self.assert_says(self.up(), "Planned change not made", "inside was to go with")
        self.assertEqual(self.actions(), {f"{PET}.inside": "delete"})

    def test_an_import_is_never_replaced_in_a_callback_or_outside(self) -> None:
        ssm = self.aws.client("ssm")
        ssm.put_parameter(Name="old", Value="found", Type="String")
        imported = """
            new aws.ssm.Parameter("p", { name: "%s", type: "String", value: "found" }, { import: "%s" });
        """
        self.version(1, imported % ("other", "old"), packages="aws")
        self.assertIn("which has import set", self.refusal("up", "-auto-approve"))
        self.assertIn("which has import set", self.refusal("plan"))
        self.version(2, imported % ("old", "old"), packages="aws")
        self.assertIn("1 imported", self.up())
        self.version(2, imported % ("old", "another"), packages="aws")
        self.assertIn("changing the id", self.refusal("plan"))
        self.assertEqual(ssm.get_parameter(Name="old")["Parameter"]["Value"], "found")
