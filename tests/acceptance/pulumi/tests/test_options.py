"""Resource options, and what becomes of resources as a program changes."""

from .support import Project

PET = "random_pet"


class Options(Project):
    def test_a_replacement_creates_first_unless_told_otherwise_or_in_the_way(self) -> None:
        program = """
            const keepers = { v: "%s" };
            new random.RandomPet("usual", { keepers });
            const early = new random.RandomPet("early", { keepers }, { deleteBeforeReplace: true });
            new random.RandomPet("dependent", { prefix: early.id });
            new random.RandomPet("ignoring", { keepers }, { ignoreChanges: ["keepers.v"] });
            new random.RandomPet("kept", { keepers }, { retainOnDelete: true });
        """
        self.program(program % 1)
        self.up()
        self.program(program % 2)
        planned = {"usual": "create+delete", "kept": "create+delete"}
        planned |= {"early": "delete+create", "dependent": "delete+create"}
        self.assertEqual(self.actions(), {f"{PET}.{name}": it for name, it in planned.items()})
        output = self.up("saved.plan")
        self.assert_says(output, "dependent: Destr", "early: Destr", "early: Cre", "dependent: Cre")
        self.assert_says(
            output, "dependent: Creation", "usual (deposed", "3 destroyed, 1 forgotten"
        )

    def test_options_outlive_the_resources_that_had_them(self) -> None:
        self.program("""
            const box = new random.RandomPet("box");
            new random.RandomPet("inside", {}, { deletedWith: box });
            new random.RandomPet("kept", {}, { retainOnDelete: true });
            new random.RandomPet("later", {}, { dependsOn: [box] });
            const parent = new pulumi.ComponentResource("app:index:Safe", "safe", {}, { protect: true });
            new random.RandomPet("safe", {}, { parent });
        """)
        self.assert_says(self.up(), "box: Creation complete", "later: Creating")
        self.program("throw new Error('a destroy does not run the program');")
        safe = f"module.app_index_Safe.{PET}.safe"
        self.assert_says(self.refusal("destroy", "-auto-approve"), "cannot be destroyed", safe)
        output = self.lab.succeed("destroy", "-auto-approve", f"-exclude={safe}").output
        self.assert_says(output, "later: Destruction", "box: Destruction", "2 destroyed")
        self.assertEqual(self.lab.state_list(), {safe})

    def test_what_is_retained_keeps_its_old_object_and_its_contents(self) -> None:
        program = """
            const v = %d, keepers = { v: `${v}` };
            new random.RandomPet("formerly", { keepers }, { retainOnDelete: v === 1 });
            const box = new random.RandomPet("box", { keepers }, { retainOnDelete: true });
            new random.RandomPet("inside", { prefix: box.id }, { deletedWith: box });
            const group = new pulumi.ComponentResource("app:index:Group", "group");
            new random.RandomPet("member", {}, { deletedWith: group });
        """
        self.program(program % 1)
        self.up()
        self.program(program % 2)
        self.assertIn("3 added, 0 changed, 0 destroyed, 3 forgotten", self.up())
        self.assertIn("1 destroyed", self.lab.succeed("destroy", "-auto-approve").output)

    def test_an_option_that_only_the_apply_sees_stops_a_planned_replacement(self) -> None:
        program = """
            const options = { deleteBeforeReplace: true, %s: !pulumi.runtime.isDryRun() };
            exports.id = new random.RandomPet("pet", { length: %d }, options).id;
        """
        self.program(program % ("unused", 1))
        self.up()
        before = self.outputs()
        for option in ("protect", "retainOnDelete"):
            self.program(program % (option, 2))
            said = self.refusal("up", "-auto-approve")
            self.assertIn("an option that keeps its object", said)
            self.assertNotIn("Destroying", said)
        self.assertEqual(self.outputs(), before)

    def test_an_edit_that_a_path_into_a_set_would_hide_is_refused(self) -> None:
        program = """
            const rule = { description: %s, fromPort: %d, toPort: 443, protocol: "tcp", self: true };
            new aws.ec2.SecurityGroup("web", { ingress: [rule] }, { ignoreChanges: [%s] });
        """
        path = '"ingress[*].description"'
        self.program(program % ("undefined", 80, path), "aws")
        self.up()
        self.program(program % ('"new"', 80, path), "aws")
        self.assertEqual(self.actions(), {})
        self.program(program % ('"new"', 443, path), "aws")
        self.assertIn("Change hidden by ignoreChanges", self.refusal())
        self.program(program % ('"new"', 443, ""), "aws")
        self.assertEqual(self.actions(), {"aws_security_group.web": "update"})

    def test_a_resource_that_becomes_a_get_is_not_deleted(self) -> None:
        managed = 'new aws.ssm.Parameter("%s", { name: "%s", type: "String", value: "v" });'
        self.program("".join(managed % (it, it) for it in ("seen", "missed")), "aws random")
        self.up()
        read = """
            aws.ssm.Parameter.get("seen", "seen");
            new random.RandomPet("pet").id.apply(() => aws.ssm.Parameter.get("missed", "missed"));
        """
        self.program(read, "aws random")
        self.assertIn("still reads its object", self.refusal("up", "-auto-approve"))
        self.up()
        self.assertEqual(self.lab.state_list(), {f"{PET}.pet"})
        self.assertEqual(len(self.aws.client("ssm").describe_parameters()["Parameters"]), 2)

    def test_aliases_move_resources_and_their_children(self) -> None:
        self.program("""
            const parent = new pulumi.ComponentResource("app:index:Old", "old");
            exports.child = new random.RandomPet("old-pet", {}, { parent }).id;
            exports.adopted = new random.RandomPet("a.b").id;
        """)
        self.up()
        before = self.outputs()
        self.program("""
            const aliases = [{ type: "app:index:Old", name: "old" }];
            const parent = new pulumi.ComponentResource("app:index:New", "new", {}, { aliases });
            exports.child = new random.RandomPet("new-pet", {}, { parent }).id;
            const atRoot = [{ parent: pulumi.rootStackResource }];
            exports.adopted = new random.RandomPet("a.b", {}, { parent, aliases: atRoot }).id;
        """)
        self.assertIn("0 added, 0 changed, 0 destroyed", self.up())
        self.assertEqual(self.outputs(), before)
        moved = {f"module.app_index_New.{PET}.{name}" for name in ("new-pet", 'a_b["a.b"]')}
        self.assertEqual(self.lab.state_list(), moved)

    def test_a_resource_inside_a_callback_is_announced_and_is_not_lost_to_a_preview(self) -> None:
        program = """
            const pet = new random.RandomPet("pet", { length: %d });
            pet.id.apply(prefix => [new random.RandomPet("same"), new random.RandomPet("new", { prefix })]);
        """
        self.program(program % 1)
        self.assert_says(self.up(), "Plan: 1 to add", "same: Announced during apply", "3 added")
        self.program(program % 2)
        output = self.up()
        self.assert_says(output, "same will be destroyed", "new: Creation", "new (deposed")
        self.assertIn("2 added, 0 changed, 2 destroyed", output)

    def test_a_target_leaves_the_rest_alone(self) -> None:
        self.program("""
            const first = new random.RandomPet("first");
            exports.name = new random.RandomPet("second", { prefix: first.id }).id;
        """)
        self.assertIn("Dependency not targeted", self.refusal("plan", f"-target={PET}.second"))
        self.assertIn("1 added", self.up(f"-target={PET}.first"))
        self.assertIn("1 added", self.up(f"-target={PET}.second"))
        output = self.lab.succeed("destroy", "-auto-approve", f"-target={PET}.first").output
        self.assertIn("2 destroyed", output)

    def test_names_providers_imports_reads_and_assets_on_aws(self) -> None:
        ssm = self.aws.client("ssm")
        self.aws.client("s3").create_bucket(Bucket="site")
        ssm.put_parameter(Name="old", Value="found", Type="String")
        program = """
            const defaultTags = { tags: { owner: new random.RandomPet("owner").id } };
            const provider = new aws.Provider("tagged", { region: "us-east-1", defaultTags });
            const opts = { provider, replaceOnChanges: ["description"] };
            const auto = new aws.ssm.Parameter("auto", { type: "String", value: "v", description: "%s" }, opts);
            new aws.ssm.Parameter("named", { name: "named", type: "String", value: "v", description: "%s" }, opts);
            new aws.ssm.Parameter("old", { type: "String", value: "found" }, { import: "old" });
            new aws.ec2.SecurityGroup("slow", {}, { customTimeouts: { create: "7m" } });
            const source = new pulumi.asset.StringAsset("hello");
            new aws.s3.BucketObjectv2("a.txt", { bucket: "site", source });
            exports.name = auto.name;
            exports.read = aws.ssm.Parameter.get("read", "old").arn;
            exports.caught = aws.ssm.getParameter({ name: "missing" }).catch(() => "caught");
        """
        self.configure({"aws:s3UsePathStyle": True})
        self.program(program % (1, 1), "aws random")
        self.assert_says(self.up(), 'create = "7m"', "1 imported, 5 added")
        outputs = self.outputs()
        self.assertRegex(outputs["name"], r"^auto-[0-9a-f]{7}$")
        self.assertEqual((outputs["read"][-14:], outputs["caught"]), (":parameter/old", "caught"))
        stored = self.aws.client("s3").get_object(Bucket="site", Key="a.txt")
        self.assertEqual(stored["Body"].read(), b"hello")
        tags = ssm.list_tags_for_resource(ResourceType="Parameter", ResourceId="named")["TagList"]
        self.assertEqual([tag["Key"] for tag in tags], ["owner"])

        self.program(program % (2, 2), "aws random")
        planned = {
            "aws_ssm_parameter.auto": "create+delete",
            "aws_ssm_parameter.named": "delete+create",
        }
        self.assertEqual(self.actions(), planned)
        self.lab.succeed("destroy", "-auto-approve")
        self.assertEqual(ssm.describe_parameters()["Parameters"], [])
