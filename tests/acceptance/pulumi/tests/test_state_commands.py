"""Editing a stack's state by hand."""

from .support import PASSPHRASE, SALT, Project

SECRET = """
    const prefix = pulumi.secret("hunter2");
    new random.RandomPet("%s", { prefix }, { protect: true });
"""


class StateCommands(Project):
    def state(self, *arguments: str) -> str:
        result = self.lab.engine.run("state", *arguments)
        self.assertEqual(result.code, 0, result.output)
        return result.output

    def test_a_secret_object_moves_with_its_options_and_stays_encrypted(self) -> None:
        self.configure({}, encryptionsalt=SALT)
        self.environment(PULUMI_CONFIG_PASSPHRASE=PASSPHRASE)
        self.program(SECRET % "old")
        self.up()
        self.state("mv", "random_pet.old", "random_pet.new")
        self.assertIn("Instance cannot be destroyed", self.refusal("destroy", "-auto-approve"))
        self.program(SECRET % "new")
        self.lab.expect_empty_plan("after the move")

        pulled = self.state("pull")
        self.assertNotIn("hunter2", pulled)
        self.write("pulled.json", pulled)
        self.state("rm", "random_pet.new")
        self.assertEqual(self.actions(), {"random_pet.new": "create"})
        self.state("push", "pulled.json")
        self.assertEqual(self.lab.engine.run("taint", "random_pet.new").code, 0)
        shown = self.state("show", "random_pet.new")
        self.assert_says(shown, "(tainted)", "prefix = (sensitive value)")

        for file in self.folder.glob("terraform.tfstate.d/dev/*"):
            self.assertNotIn("hunter2", file.read_text())
        self.assertIn("has stacks instead", self.refusal("workspace", "new", "prod"))
