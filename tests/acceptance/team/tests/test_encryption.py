"""Encrypted state and plans. OpenTofu must open what trueup writes, and the other way round."""

import base64
import json
from pathlib import Path

from strict_aws import StrictAws

from .backends import S3
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Checkout, Team

PASSPHRASE = "correct horse battery staple"
WRONG = "incorrect donkey battery staple"
PLANTED = "planted-secret-4f1c"
STATE = "terraform.tfstate"
PLAIN = 'method "unencrypted" "plain" {}\n'
VARIABLE = 'variable "passphrase" { sensitive = true }\n'


def key(name: str, passphrase: str = json.dumps(PASSPHRASE), more: str = "") -> str:
    return f"""key_provider "pbkdf2" "{name}" {{
  passphrase = {passphrase}
  iterations = 200000
  {more}
}}
method "aes_gcm" "{name}" {{ keys = key_provider.pbkdf2.{name} }}
"""


def kms(name: str, key_id: str, spec: str = "AES_256") -> str:
    return f"""key_provider "aws_kms" "{name}" {{
  kms_key_id = "{key_id}"
  key_spec   = "{spec}"
  region     = "us-east-1"
}}
method "aes_gcm" "{name}" {{ keys = key_provider.aws_kms.{name} }}
"""


def target(header: str, *methods: str) -> str:
    """A block with the first method, and the others as its fallbacks."""
    first, *rest = methods
    address = "unencrypted.plain" if first == "plain" else f"aes_gcm.{first}"
    fallback = target("fallback", *rest) if rest else ""
    return f"{header} {{\nmethod = method.{address}\n{fallback}}}\n"


def encryption(*parts: str) -> str:
    return f"terraform {{\nencryption {{\n{''.join(parts)}}}\n}}\n"


USUAL = encryption(key("main"), target("state", "main"))


def files(folder: Path) -> dict[str, bytes]:
    """Every file except a lock's note, which any run removes."""
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".info")
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


class Encrypted(Team):
    def project(self, settings: str, main: str = SIMPLE) -> Checkout:
        checkout = self.checkout(TRUEUP, main, init=False)
        checkout.write("keys.tf", settings)
        return checkout

    def holders(self, checkout: Checkout, secret: str) -> list[str]:
        return [name for name, data in files(checkout.folder).items() if secret.encode() in data]

    def key_names(self, checkout: Checkout) -> list[str]:
        return sorted(json.loads((checkout.folder / STATE).read_text()).get("meta", []))

    def take_turns(self, ours: Checkout) -> None:
        for turn, (writer, reader) in enumerate([(ours, ours.by(TOFU)), (ours.by(TOFU), ours)]):
            writer.ok(*APPLY, f"-var=word={PLANTED}{turn}")
            self.assertEqual(reader.word(), f"{PLANTED}{turn}")
            self.assertEqual(self.holders(ours, PLANTED), [])

    def refused(self, checkout: Checkout, *saying: str, command: tuple[str, ...] = APPLY) -> str:
        """The command fails in these words, changes no file and shows no passphrase."""
        before = files(checkout.folder)
        said = checkout.fails(*command, saying=saying)
        self.assertEqual(files(checkout.folder), before)
        self.assertNotIn("battery", said)
        return said


class Formats(Encrypted):
    def test_a_passphrase_with_the_defaults(self) -> None:
        self.take_turns(self.project(USUAL.replace("iterations = 200000", "")))

    def test_every_setting_of_a_chained_key(self) -> None:
        more = 'key_length = 16\nsalt_length = 7\nhash_function = "sha256"'
        chained = """key_provider "pbkdf2" "second" {
          chain                    = key_provider.pbkdf2.first
          iterations               = 200001
          key_length               = 24
          encrypted_metadata_alias = "renamed"
        }
        method "aes_gcm" "second" {
          keys = key_provider.pbkdf2.second
          aad  = [1, 2, 255]
        }
        """
        ours = self.project(encryption(key("first", more=more), chained, target("state", "second")))
        self.take_turns(ours)
        self.assertEqual(self.key_names(ours), ["key_provider.pbkdf2.first", "renamed"])

    def test_variables_and_local_values(self) -> None:
        main = SIMPLE + VARIABLE + 'locals { passphrase = "${upper(var.passphrase)} é" }\n'
        settings = encryption(key("main", "local.passphrase"), target("state", "main"))
        ours = self.project(settings, main)
        self.take_turns(ours.setting(TF_VAR_passphrase=PASSPHRASE))
        self.assertIn("terraform_data.a", ours.ok("state", "list", f"-var=passphrase={PASSPHRASE}"))
        self.refused(ours, "TF_VAR_passphrase", command=("output",))
        for command in [("validate",), ("fmt",), ("init", "-backend=false"), ("get",)]:
            ours.ok(*command)

    def test_the_environment_completes_the_files(self) -> None:
        ours = self.project(
            encryption(key("main", json.dumps(WRONG)), "state { enforced = true }\n")
        )
        self.refused(ours, "No encryption method", "keys.tf line", "TF_ENCRYPTION")
        override = f'key_provider "pbkdf2" "main" {{ passphrase = "{PASSPHRASE}" }}\n'
        self.take_turns(ours.setting(TF_ENCRYPTION=override + target("state", "main")))
        as_json = {
            "key_provider": {"pbkdf2": {"main": {"passphrase": PASSPHRASE}}},
            "method": {"aes_gcm": {"main": {"keys": "${key_provider.pbkdf2.main}"}}},
            "state": {"method": "method.aes_gcm.main"},
        }
        (ours.folder / "keys.tf").unlink()
        self.assertEqual(ours.setting(TF_ENCRYPTION=json.dumps(as_json)).word(), f"{PLANTED}1")

    def test_kms_on_a_file_and_on_s3(self) -> None:
        shared = S3(self)
        key_id = shared.aws.client("kms").create_key()["KeyMetadata"]["KeyId"]
        for spec, backend in [("AES_128", ""), ("AES_256", shared.block())]:
            settings = encryption(kms("main", key_id, spec), target("state", "main"))
            ours = self.project(settings + backend).setting(AWS_ENDPOINT_URL=shared.aws.url)
            ours.ok("init")
            self.take_turns(ours)
        self.assertEqual(list(shared.state()["meta"]), ["key_provider.aws_kms.main"])
        self.assertNotIn(PLANTED.encode(), shared.stored())

    def test_a_run_asks_kms_once_for_each_key(self) -> None:
        aws = self.enterContext(StrictAws())
        key_id = aws.client("kms").create_key()["KeyMetadata"]["KeyId"]
        settings = encryption(kms("main", key_id), target("state", "main"))
        main = 'variable "n" {}\nresource "terraform_data" "many" { count = var.n }\n'
        ours = self.project(settings, main).setting(AWS_ENDPOINT_URL=aws.url)
        ours.ok(*APPLY, "-var=n=1")
        earlier = len(aws.trail)
        ours.ok(*APPLY, "-var=n=30")
        asked = sorted(it.action for it in aws.trail[earlier:] if it.service == "kms")
        self.assertEqual(asked, ["Decrypt", "GenerateDataKey"])
        ours.write("keys.tf", settings.replace(key_id, "alias/missing"))
        self.refused(ours, "key_provider.aws_kms.main", command=(*APPLY, "-var=n=2"))

    def test_remote_states_have_keys_of_their_own(self) -> None:
        readers = ""
        for name, passphrase in [("named", PASSPHRASE), ("other", WRONG)]:
            source = self.project(
                encryption(key("k", json.dumps(passphrase)), target("state", "k"))
            )
            source.by(TOFU).ok(*APPLY, f"-var=word={name}")
            readers += f"""data "terraform_remote_state" "{name}" {{
              backend = "local"
              config  = {{ path = "{source.folder / STATE}" }}
            }}
            output "{name}" {{ value = data.terraform_remote_state.{name}.outputs.word }}
            """
        keys = key("k").replace('"aes_gcm" "k"', '"aes_gcm" "named"')
        keys += key(
            "default", json.dumps(WRONG), 'encrypted_metadata_alias = "key_provider.pbkdf2.k"'
        )
        named = target('remote_state_data_source "inner.named"', "named")
        remotes = f"remote_state_data_sources {{\n{target('default', 'default')}{named}}}\n"
        main = 'module "inner" { source = "./inner" }\n'
        main += 'output "word" { value = "${module.inner.named} ${module.inner.other}" }\n'
        for engine in (TOFU, TRUEUP):
            reader = self.project(encryption(keys, remotes), main).by(engine)
            reader.write("inner/main.tf", readers)
            reader.ok("init")
            reader.ok(*APPLY)
            self.assertEqual(reader.word(), "named other")


class Migrations(Encrypted):
    def test_into_encryption_to_another_key_and_out(self) -> None:
        ours = self.project("")
        ours.by(TOFU).ok(*APPLY, f"-var=word={PLANTED}")
        old, new = key("old"), key("new", json.dumps(WRONG))
        ours.write("keys.tf", encryption(old, target("state", "old")))
        self.refused(ours, "Unencrypted state", "fallback")
        for methods, names in [
            (("old", "plain"), ["key_provider.pbkdf2.old"]),
            (("new", "old"), ["key_provider.pbkdf2.new"]),
            (("plain", "new"), []),
        ]:
            ours.write("keys.tf", encryption(old, new, PLAIN, target("state", *methods)))
            self.assertIn("0 added, 0 changed", ours.ok(*APPLY, f"-var=word={PLANTED}"))
            self.assertEqual(self.key_names(ours), names)
            self.assertEqual(bool(self.holders(ours, PLANTED)), not names)
            ours.write("keys.tf", encryption(old, new, PLAIN, target("state", methods[0])))
            self.assertEqual(ours.by(TOFU).word(), PLANTED)

    def test_a_key_is_rotated_on_s3(self) -> None:
        shared = S3(self, table=True)
        old, new = key("old"), key("new", json.dumps(WRONG))
        ours = self.project(encryption(old, target("state", "old")), shared.block() + SIMPLE)
        ours.ok("init")
        ours.by(TOFU).ok(*APPLY)
        ours.write("keys.tf", encryption(old, new, target("state", "new", "old")))
        ours.ok(*APPLY)
        self.assertEqual(list(shared.state()["meta"]), ["key_provider.pbkdf2.new"])
        self.assertEqual(ours.by(TOFU).word(), "one")

    def test_state_commands_keep_it_encrypted(self) -> None:
        ours = self.project(USUAL)
        ours.ok(*APPLY, f"-var=word={PLANTED}")
        pulled = ours.ok("state", "pull")
        self.assertIn(PLANTED, pulled)
        ours.ok("state", "mv", "terraform_data.a", "terraform_data.b")
        ours.ok("taint", "terraform_data.b")
        ours.ok("state", "rm", f"-state={STATE}", "terraform_data.b")
        ours.ok("state", "push", "-force", "-", typed=pulled)
        ours.ok("workspace", "new", f"-state={STATE}", "copy")
        self.assertEqual(self.holders(ours, PLANTED), [])
        self.assertEqual(ours.by(TOFU).word(), PLANTED)


class Refusals(Encrypted):
    def test_another_key_or_none(self) -> None:
        ours = self.project(USUAL)
        ours.ok(*APPLY)
        for settings, words in [
            (USUAL.replace(PASSPHRASE, WRONG), "The passphrase, key or aad is wrong"),
            (USUAL.replace("main", "renamed"), "encrypted_metadata_alias"),
            ("", "no encryption is configured"),
        ]:
            ours.write("keys.tf", settings)
            self.refused(ours, words, STATE)

    def test_a_changed_state(self) -> None:
        ours = self.project(USUAL)
        ours.ok(*APPLY)
        text = (ours.folder / STATE).read_text()
        sound = json.loads(text)
        data = bytearray(base64.b64decode(sound["encrypted_data"]))
        data[len(data) // 2] ^= 1
        for changed, words in [
            (json.dumps(sound | {"encrypted_data": base64.b64encode(data).decode()}), "changed"),
            (json.dumps(sound | {"serial": 99}), "serial or lineage"),
            (json.dumps(sound | {"encryption_version": "v9"}), '"v9"'),
            (text[: len(text) // 2], "damaged"),
        ]:
            ours.write(STATE, changed)
            self.refused(ours, words)

    def test_no_error_shows_the_passphrase(self) -> None:
        inside = key("main") + target("state", "main")
        quoted = json.dumps(PASSPHRASE)
        for broken in [
            inside.replace(quoted, quoted[:-1]),
            inside.replace(quoted, PASSPHRASE),
            inside.replace(quoted, PASSPHRASE.replace(" ", "_")),
            inside.replace(quoted, '"battery"'),
            inside.replace(quoted, f"file({quoted})"),
            inside.replace("passphrase", "passphrse"),
            inside.replace("iterations = 200000", f"passphrase = {quoted}"),
        ]:
            in_file = self.project(encryption(broken))
            self.refused(in_file, "keys.tf line")
            self.refused(in_file, "keys.tf", command=("plan", "-json"))
            self.refused(self.project("").setting(TF_ENCRYPTION=broken), "TF_ENCRYPTION line")


class Secrecy(Encrypted):
    def test_a_killed_apply_leaves_nothing_in_clear(self) -> None:
        for backend in ("", S3(self, lock_file=False).block()):
            ours = self.project(USUAL + backend).setting(TF_LOG="trace")
            ours.ok("init")
            ours.ok(*APPLY, f"-var=word={PLANTED}-before")
            with ours.held_at_gate(f"-var=word={PLANTED}", code=None) as running:
                running.kill()
            self.assertNotIn(PASSPHRASE, running.output)
            self.assertTrue(any("journal" in name for name in files(ours.folder)))
            self.assertEqual(self.holders(ours, PLANTED), [])
            self.assertIn(f'"{PLANTED}"', ours.ok("state", "show", "terraform_data.a"))
            ours.write("keys.tf", USUAL.replace(PASSPHRASE, WRONG) + backend)
            self.refused(ours, "Cannot decrypt")
            ours.write("keys.tf", USUAL + backend)
            ours.ok(*APPLY, f"-var=word={PLANTED}")
            self.assertEqual(self.holders(ours, PLANTED), [])
            self.assertEqual(ours.by(TOFU).setting(TF_LOG="").word(), PLANTED)

    def test_a_saved_plan(self) -> None:
        given = f"-var=passphrase={PASSPHRASE}"
        # Without a plan block, the state's method encrypts it.
        for plan in (target("plan", "main"), ""):
            settings = encryption(key("main", "var.passphrase"), target("state", "main"), plan)
            ours = self.project(settings, SIMPLE + VARIABLE)
            ours.ok("plan", "-out=saved", given, f"-var=word={PLANTED}")
            self.assertEqual(self.holders(ours, PLANTED) + self.holders(ours, PASSPHRASE), [])
            shown = ours.ok("show", "-json", given, "saved")
            self.assertIn(PLANTED, shown)
            self.assertNotIn(PASSPHRASE, shown)
            ours.ok("why", "-plan=saved", given, "terraform_data.a")
            self.refused(ours, "TF_VAR_passphrase", command=("apply", "saved"))
            wrong = ours.setting(TF_VAR_passphrase=WRONG)
            self.refused(wrong, "Cannot decrypt the plan", command=("apply", "saved"))
            ours.ok("apply", given, "saved")
            self.assertEqual(self.holders(ours, PLANTED), [])
            self.assertEqual(ours.by(TOFU).setting(TF_VAR_passphrase=PASSPHRASE).word(), PLANTED)
        ours.write("keys.tf", "")
        self.refused(ours, "no encryption is configured", command=("show", "saved"))

    def test_a_plan_in_clear(self) -> None:
        parts = key("main", "var.passphrase"), target("state", "main")
        ours = self.project(encryption(*parts, PLAIN, target("plan", "plain")), SIMPLE + VARIABLE)
        ours = ours.setting(TF_VAR_passphrase=PASSPHRASE)
        self.assertIn("written without encryption", ours.ok("plan", "-out=saved"))
        self.assertEqual(self.holders(ours, PASSPHRASE), [])
        ours.write("keys.tf", encryption(*parts, target("plan", "main")))
        self.refused(ours, "Unencrypted plan", command=("apply", "saved"))
        ours.write("keys.tf", encryption(*parts))
        ours.ok("apply", "saved")
        self.assertEqual(self.key_names(ours), ["key_provider.pbkdf2.main"])
        ours.write("keys.tf", encryption(key("main"), parts[1], PLAIN, target("plan", "plain")))
        self.assertIn("Passphrase in a saved plan", ours.ok("plan", "-out=saved"))
