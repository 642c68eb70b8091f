"""`init`: the backend's settings, its record in .terraform, and moving states."""

import json
import os
import shutil
from typing import Any
from unittest import mock

from .backends import S3, Azure, Backend, Gcs, Http, Pg
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Checkout, Team
from .test_sharing import ENCRYPTION

RECORD = ".terraform/terraform.tfstate"
SECRET = "planted-password"
NEEDS_INIT = ("Backend initialization required",)


def backend(kind: str, body: str = "") -> str:
    return f'terraform {{\n  backend "{kind}" {{\n{body}\n  }}\n}}\n'


def record(checkout: Checkout) -> Any:
    """The record of the backend, without the unset arguments that only OpenTofu lists."""
    text = (checkout.folder / RECORD).read_text()
    return json.loads(text, object_hook=only_set)["backend"]


def only_set(entries: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in entries.items() if value is not None}


class Record(Team):
    def expect_the_same_record(self, files: dict[str, str], *args: str) -> None:
        ours = self.checkout(TRUEUP, 'output "a" { value = 1 }', init=False)
        for name, text in files.items():
            ours.write(name, text)
        ours.by(TOFU).ok("init", *args)
        expected = record(ours)
        ours.ok("output")
        shutil.rmtree(ours.folder / ".terraform")
        ours.ok("init", *args)
        self.assertEqual(record(ours), expected)
        ours.ok("init")
        self.assertEqual(record(ours), expected)

    def test_of_s3_with_nested_settings(self) -> None:
        block = S3(self).block(
            max_retries="3", allowed_account_ids=["2", "123456789012"], state_tags={"é": '"\t'}
        )
        self.expect_the_same_record({"b.tf": block}, "-backend-config=key=other")

    def test_of_gcs_with_a_list_and_a_variable(self) -> None:
        block = Gcs(self).block(impersonate_service_account_delegates=["a", "b"])
        with mock.patch.dict(os.environ, GOOGLE_KMS_ENCRYPTION_KEY="key"):
            self.expect_the_same_record({"b.tf": block}, "-backend-config=prefix=other")

    def test_of_pg_in_json_over_another_backend(self) -> None:
        override = json.dumps({"terraform": {"backend": {"pg": Pg(self).settings}}})
        self.expect_the_same_record({"b.tf": backend("consul"), "b_override.tf.json": override})

    def test_of_azurerm_without_the_settings_that_opentofu_lacks(self) -> None:
        block = Azure(self).block(snapshot=True, timeout_seconds=30)
        self.expect_the_same_record({"b.tf": block}, "-backend-config=key=other")

    def test_of_http_from_files_and_flags_in_order(self) -> None:
        url = Http(self).server.url
        files = {
            "b.tf": backend("http", 'username = "block"\nretry_max = 1'),
            "a.hcl": f'\ufeffaddress = "{url}/a"\r\nusername = "file"\r\n',
            "b.json": '{"retry_max": 0, "password": "json"}',
        }
        given = ("username=early", "a.hcl", "b.json", "password=a=b", 'headers={x = "y"}')
        self.expect_the_same_record(files, *(f"-backend-config={it}" for it in given))

    def test_of_local_from_variables(self) -> None:
        body = 'path = "${local.dir}/s"\nworkspace_dir = local.dir'
        values = 'variable "v" {}\nlocals { dir = upper(var.v) }\n'
        files = {"b.tf": backend("local", body) + values, "terraform.tfvars": 'v = "a"'}
        self.expect_the_same_record(files)

    def test_each_engine_notices_a_change_after_the_others_init(self) -> None:
        http = Http(self)
        for first, second in ((TRUEUP, TOFU), (TOFU, TRUEUP)):
            checkout = self.checkout(first, http.block(), SIMPLE).by(second)
            for changed in (http.block(retry_max=1), backend("local"), ""):
                checkout.write("main.tf", changed + SIMPLE)
                checkout.fails(*APPLY, saying=NEEDS_INIT)
                checkout.fails("init", saying=("Backend configuration changed", "-migrate-state"))
            self.assertFalse((checkout.folder / "terraform.tfstate").exists())

    def test_without_a_hash_it_is_still_followed(self) -> None:
        ours = self.checkout(TRUEUP, backend("local"), SIMPLE, init=False)
        config = {"path": "given", "workspace_dir": None}
        ours.write(
            RECORD, json.dumps({"version": 3, "backend": {"type": "local", "config": config}})
        )
        ours.ok(*APPLY)
        self.assertTrue((ours.folder / "given").exists())
        ours.ok("init")
        ours.by(TOFU).expect_no_changes()


class Refusals(Team):
    def test_no_command_falls_back_to_a_local_state(self) -> None:
        http = Http(self)
        ours = self.checkout(TRUEUP, http.block(), SIMPLE, init=False)
        ours.ok("init", "-backend=false")
        for line in ("validate", "fmt", "get", "providers lock", "workspace show"):
            ours.ok(*line.split())
        for line in ("plan", "output", "show", "console", "drift", "state list", "workspace list"):
            ours.fails(*line.split(), saying=(*NEEDS_INIT, "`trueup init`"))
        self.assertEqual(http.server.requests, [])
        ours.ok("init")
        for flag in ("-state=here", "-state-out=here"):
            ours.fails(*APPLY, flag, saying=("is for a local state",))
        ours.write(RECORD, "{")
        ours.fails("plan", saying=("damaged", "-reconfigure"))
        ours.ok("init", "-reconfigure")

    def test_other_backends_are_named_and_still_validate(self) -> None:
        for block, name in (
            (backend("remote", 'workspaces { name = "a" }'), 'support the "remote" backend'),
            ("terraform {\n cloud {}\n}\n", "support the cloud block"),
            (backend("htp"), 'Did you mean "http"?'),
        ):
            ours = self.checkout(TRUEUP, block, SIMPLE, init=False)
            ours.ok("init", "-backend=false")
            ours.ok("validate")
            for command in ("init", "plan"):
                ours.fails(command, saying=(name, "main.tf line 2"))

    def test_a_wrong_setting_has_its_place_and_shows_no_value(self) -> None:
        values = (
            f'variable "s" {{\n sensitive = true\n default = "{SECRET}"\n}}\nvariable "u" {{}}\n'
        )
        for kind, line, words in (
            ("http", f'pasword = "{SECRET}"', 'Did you mean "password"?'),
            ("http", f'password = ["{SECRET}"]', "wrong type"),
            ("http", f'retry_max = "{SECRET}"', "wrong type"),
            ("s3", f'assume_role = {{ role_arn = "a", externalid = "{SECRET}" }}', "external_id"),
            ("local", 'path = ""', "must not be empty"),
        ):
            ours = self.checkout(TRUEUP, backend(kind, line), init=False)
            self.assertNotIn(SECRET, ours.fails("init", saying=(words, "main.tf line 3")))
            ours.write("main.tf", backend(kind))
            ours.write("given", f"\n{line}\n")
            said = ours.fails("init", "-backend-config=given", saying=(words, "given line 2"))
            self.assertNotIn(SECRET, said)
        for value, words in (
            ("var.s", "sensitive values"),
            ("var.u", "No value for required variable"),
            ("terraform_data.a.id", "static context"),
        ):
            ours.write("main.tf", backend("local", f"path = {value}") + values + SIMPLE)
            self.assertNotIn(SECRET, ours.fails("init", saying=(words,)))
        ours.write("main.tf", backend("http"))
        ours.write("broken", f"password = 1 {SECRET}")
        for given in ("broken", "missing", f"pasword={SECRET}", f"headers=a {SECRET}"):
            self.assertNotIn(SECRET, ours.fails("init", f"-backend-config={given}"))
        self.assertFalse((ours.folder / RECORD).exists())

    def test_a_configuration_takes_no_backend_from_trueup_toml(self) -> None:
        ours = self.checkout(TRUEUP, SIMPLE)
        ours.write("trueup.toml", '[backend.pg]\nschema_name = "a"\n')
        ours.fails(*APPLY, saying=("trueup.toml line 1", "is for a Pulumi program"))

    def test_a_required_setting_is_asked_for(self) -> None:
        url = Http(self).server.url + "/typed"
        ours = self.checkout(TRUEUP, backend("http"), SIMPLE, init=False)
        ours.fails("init", "-input=false", saying=('"address" is required',))
        ours.ok("init", typed=f"{url}\n")
        self.assertEqual(record(ours)["config"]["address"], url)


class Migration(Team):
    def applied(self, *blocks: str, workspaces: tuple[str, ...] = ()) -> Checkout:
        ours = self.checkout(TRUEUP, *blocks, SIMPLE)
        ours.ok(*APPLY)
        for name in workspaces:
            ours.ok("workspace", "new", name)
            ours.ok(*APPLY, f"-var=word={name}")
        return ours

    def test_every_workspace_goes_through_every_backend_and_home(self) -> None:
        ours = self.applied(workspaces=("blue", "green"))
        lineage = ours.json("state", "pull")["lineage"]
        local = backend("local", 'path = "a/b"\nworkspace_dir = "c"')
        for block in (S3(self, table=True).block(), Pg(self).block(), local, ""):
            ours.write("main.tf", block + SIMPLE)
            self.assertIn(
                "migrate all workspaces", ours.ok("init", "-migrate-state", typed="yes\n")
            )
            theirs = ours.by(TOFU)
            self.assertEqual(theirs.json("state", "pull")["lineage"], lineage)
            theirs.expect_no_changes("-var=word=green")
            words = [ours.setting(TF_WORKSPACE=it).word() for it in ("default", "blue")]
            self.assertEqual(words, ["one", "blue"])

    def test_a_first_init_asks_and_keeps_a_backup(self) -> None:
        ours, http = self.applied(), Http(self)
        state = ours.folder / "terraform.tfstate"
        before = state.read_bytes()
        ours.write("main.tf", http.block() + SIMPLE)
        for args, typed in ((("-input=false",), "yes\n"), ((), ""), ((), "y\n")):
            ours.fails("init", *args, typed=typed, saying=("-force-copy",))
            ours.fails("plan", saying=NEEDS_INIT)
        ours.ok("init", typed="no\n")
        self.assertEqual((state.read_bytes(), http.server.states), (before, {}))
        ours.ok("init", "-reconfigure", typed="yes\n")
        self.assertEqual(state.read_bytes(), b"")
        self.assertEqual(state.with_suffix(".tfstate.backup").read_bytes(), before)
        self.assertEqual(http.state()["resources"], json.loads(before)["resources"])

    def test_a_state_in_the_way_is_announced_and_kept(self) -> None:
        old, new = Pg(self), Http(self)
        ours = self.applied(old.block())
        self.checkout(TRUEUP, new.block(), SIMPLE).ok(*APPLY, "-var=word=theirs")
        source, in_the_way = old.stored(), new.stored()
        ours.write("main.tf", new.block() + SIMPLE)
        ours.fails("init", "-migrate-state", saying=("REPLACES",))
        self.assertEqual(new.stored(), in_the_way)
        self.assertIn("A state was replaced", ours.ok("init", "-force-copy"))
        kept = [it.read_bytes() for it in ours.folder.glob("terraform.tfstate.*.backup")]
        self.assertEqual((kept, old.stored(), ours.word()), ([in_the_way], source, "one"))

    def test_either_lock_stops_it_and_it_can_be_repeated(self) -> None:
        old, new = Http(self), Http(self)
        ours = self.applied(old.block())
        ours.write("main.tf", new.block() + SIMPLE)
        for locked in (old, new):
            locked.server.locks[Http.PATH] = json.dumps({"ID": "someone-else"}).encode()
            ours.fails("init", "-force-copy", saying=("someone-else",))
            del locked.server.locks[Http.PATH]
            self.assertEqual([old.server.locks, new.server.locks, new.server.states], [{}, {}, {}])
            ours.fails("plan", saying=NEEDS_INIT)
        ours.ok("init", "-force-copy")
        ours.expect_no_changes()

    def test_an_encrypted_state_is_never_written_in_clear(self) -> None:
        ours, http = self.checkout(TRUEUP, ENCRYPTION, SIMPLE), Http(self)
        ours.ok(*APPLY, f"-var=word={SECRET}")
        self.checkout(TOFU, http.block(), ENCRYPTION, SIMPLE).ok(*APPLY, f"-var=word={SECRET}")
        ours.write("main.tf", http.block() + ENCRYPTION + SIMPLE)
        self.assertIn("A state was replaced", ours.ok("init", "-force-copy"))
        self.assertEqual(ours.by(TOFU).word(), SECRET)
        files = [it.read_bytes() for it in ours.folder.rglob("*") if it.is_file()]
        self.assertNotIn(SECRET.encode(), b"".join([http.stored(), *files]))

    def test_new_settings_for_the_same_place_copy_nothing(self) -> None:
        shared: Backend = Http(self)
        ours = self.applied(shared.block())
        before = shared.stored()
        ours.ok("init", "-migrate-state", "-input=false", "-backend-config=retry_max=1")
        self.assertEqual(shared.stored(), before)

    def test_http_takes_only_the_selected_workspace(self) -> None:
        ours, http = self.applied(workspaces=("blue",)), Http(self)
        ours.write("main.tf", http.block() + SIMPLE)
        ours.fails("init", typed="no\n", saying=("Migration aborted",))
        self.assertIn("Workspaces left behind", ours.ok("init", typed="yes\nyes\n"))
        self.assertEqual((ours.ok("workspace", "show"), ours.word()), ("default\n", "blue"))
        self.assertIn('"one"', (ours.folder / "terraform.tfstate").read_text())


class SavedPlans(Team):
    def test_one_applies_only_to_its_own_state(self) -> None:
        http = Http(self)
        ours = self.checkout(TRUEUP, http.block(), SIMPLE, init=False)
        ours.ok("init", f"-backend-config=password={SECRET}")
        said = ours.ok("plan", "-out=p") + ours.ok("show", "p") + ours.ok("show", "-json", "p")
        ours.ok("init", "-reconfigure", f"-backend-config=address={http.server.url}/other")
        said += ours.fails("apply", "p", saying=("another backend", "/other"))
        self.assertEqual(http.server.states, {})
        shutil.rmtree(ours.folder / ".terraform")
        said += ours.ok("apply", "p")
        self.assertEqual(http.state()["outputs"]["word"]["value"], "one")
        self.assertNotIn(SECRET, said)

    def test_one_is_applied_with_the_latest_credentials(self) -> None:
        http = Http(self)
        ours = self.checkout(TRUEUP, http.block(username="u"), SIMPLE, init=False)
        ours.ok("init", "-backend-config=password=old")
        ours.ok("plan", "-out=p")
        ours.ok("init", "-reconfigure", "-backend-config=password=new")
        ours.ok("apply", "p")
        login = http.server.requests[-1].authorization
        self.assertEqual(login and login.password, "new")


class OtherFlags(Team):
    def test_json_gives_only_messages(self) -> None:
        ours = self.checkout(TRUEUP, Http(self).block(), SIMPLE, init=False)
        for engine in (TRUEUP, TOFU):
            messages = map(json.loads, ours.by(engine).ok("init", "-json").splitlines())
            # Some of OpenTofu's lines have no type.
            self.assertEqual({it.get("type", "output") for it in messages}, {"version", "output"})

    def test_from_module_fills_an_empty_folder(self) -> None:
        module = self.checkout(TRUEUP, 'module "m" { source = "./m" }', init=False)
        module.write("m/main.tf", SIMPLE)
        module.write(".hidden", "")
        archive = shutil.make_archive(str(module.folder.parent / "packed"), "zip", module.folder)
        for source in (str(module.folder), archive):
            ours = self.checkout(TRUEUP, init=False)
            ours.fails("init", f"-from-module={source}", saying=("already contains files",))
            (ours.folder / "main.tf").unlink()
            ours.ok("init", f"-from-module={source}")
            self.assertIn("1 to add", ours.by(TOFU).ok("plan"))
            self.assertFalse((ours.folder / ".hidden").exists())
