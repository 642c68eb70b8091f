"""The pg backend's layout, settings and locks, on a real Postgres."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from servers import Authority, Postgres
from servers.postgres import PASSWORD, USER

from .backends import Pg, postgres
from .support import APPLY, SIMPLE, TIMEOUT, TOFU, TRUEUP, Checkout, Team, eventually

ODD_NAMES = {"schema_name": 'Sché"ma; --', "table_name": "T.'1", "index_name": "i" * 70}
LAYOUT = """
SELECT table_schema, table_name, column_name, data_type, column_default, is_nullable
  FROM information_schema.columns WHERE table_schema !~ '^(pg_|information)' ORDER BY 1, 2, 3;
SELECT indexdef FROM pg_indexes WHERE schemaname !~ '^pg_' ORDER BY 1;
SELECT schemaname, sequencename, data_type FROM pg_sequences
"""
ADVISORY = """FROM pg_locks WHERE locktype = 'advisory'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
LOCKED = ("Error acquiring the state lock",)


class PgBackend(Team):
    def setUp(self) -> None:
        self.shared = Pg(self)

    def joins(self, engine: str = TRUEUP, init: bool = True, **more: Any) -> Checkout:
        return self.checkout(engine, self.shared.block(**more), SIMPLE, init=init)

    @contextmanager
    def session(self, statement: str, until: str) -> Iterator[None]:
        """Another client, which has run `statement` and commits when the block ends."""
        command = ["psql", "-Xq", "-o", "/dev/null", self.shared.settings["conn_str"]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as client:
            print(f"BEGIN; {statement};", file=client.stdin, flush=True)
            self.await_true(until)
            yield
            print("COMMIT;", file=client.stdin)

    def await_true(self, query: str) -> None:
        self.assertTrue(eventually(lambda: self.shared.sql(query) == "t", TIMEOUT), query)

    def test_the_layout_is_opentofus_whatever_the_names(self) -> None:
        for names in ({}, ODD_NAMES):
            layouts = []
            for engine in (TOFU, TRUEUP):
                self.shared = Pg(self)
                checkout = self.joins(engine, **names)
                layouts.append(self.shared.sql(LAYOUT))
            self.assertIn("global_states_id_seq", layouts[0])
            self.assertEqual(layouts[0], layouts[1])
        checkout.ok("workspace", "new", "b")
        checkout.ok(*APPLY, "-var=word=a'b\\é")
        self.assertEqual(checkout.by(TOFU).word(), "a'b\\é")

    def test_the_creation_lock_is_opentofus_and_spares_other_tables(self) -> None:
        for holder, other in [(TRUEUP, TOFU), (TOFU, TRUEUP)]:
            self.shared = Pg(self)
            waiting, elsewhere = self.joins(other, **ODD_NAMES), self.joins()
            with self.joins(holder, **ODD_NAMES).held_at_gate():
                waiting.fails("plan", saying=LOCKED)
                elsewhere.ok(*APPLY)

    def test_terraforms_creation_lock_counts_both_ways(self) -> None:
        ours = self.joins()
        with self.session("SELECT pg_advisory_lock(-1)", f"SELECT count(*) = 1 {ADVISORY}"):
            ours.fails("plan", saying=(*LOCKED, "creating a workspace", "psql"))
        with ours.held_at_gate():
            self.assertEqual(self.shared.sql("SELECT pg_try_advisory_lock(-1)"), "f")

    def test_first_use_survives_anothers_create(self) -> None:
        sessions = "SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()"
        table = "terraform_remote_state.states (id bigint PRIMARY KEY, name text, data text)"
        for what in [
            "SCHEMA terraform_remote_state",
            "SEQUENCE public.global_states_id_seq",
            f"TABLE {table}",
        ]:
            self.shared = Pg(self)
            if what.startswith("TABLE"):
                self.shared.sql("CREATE SCHEMA terraform_remote_state")
            with self.session(f"CREATE {what}", f"{sessions} AND backend_xid IS NOT NULL"):
                running = self.joins(init=False).start("init")
                self.await_true(f"{sessions} AND wait_event_type = 'Lock'")
            running.wait()

    def test_a_holder_is_named_and_can_be_forced_out(self) -> None:
        ours, other = self.joins(), self.joins()
        ours.ok(*APPLY)
        with ours.held_at_gate(code=1):
            said = other.fails("plan", saying=LOCKED)
            self.assertRegex(said, r"Operation: \S*[Aa]pply Who: \S*@\S+ .*Created: 2\S+ Age: \d")
            lock = re.search(r"ID: (\S+)", said)[1]
            self.assertEqual(lock, self.shared.sql(f"SELECT 'pid-' || pid {ADVISORY}"))
            other.fails("force-unlock", "-force", "pid-1", saying=(lock,))
            other.ok("force-unlock", "-force", lock)
            other.ok("plan")
        other.fails("force-unlock", "-force", lock, saying=("not locked",))

    def test_nothing_is_written_after_the_connection_ends(self) -> None:
        ours = self.joins()
        ours.ok(*APPLY)
        with ours.held_at_gate(code=1) as running:
            self.shared.sql(f"SELECT pg_terminate_backend(pid, 60000) {ADVISORY}")
            before = self.shared.stored()
        self.assertEqual(self.shared.stored(), before)
        self.assertRegex(running.output, "(?i)lock")
        ours.ok(*APPLY, "-var=gate=true")
        self.assertIn("gate[0]", ours.by(TOFU).ok("state", "list"))

    def test_creation_can_be_skipped_and_needs_no_right_once_done(self) -> None:
        skips = {f"PG_SKIP_{it}_CREATION": "true" for it in ("SCHEMA", "TABLE", "INDEX")}
        self.joins(init=False).setting(**skips).fails("init", saying=("does not exist", "skip_"))
        self.assertEqual(self.shared.sql(LAYOUT), "")
        self.joins().ok(*APPLY)
        reader = f"reader_{self.shared.database}"
        self.shared.sql(
            f"CREATE ROLE {reader} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data"
        )
        limited = self.joins(conn_str=self.shared.settings["conn_str"].replace(USER, reader))
        limited.expect_no_changes()

    def test_each_way_to_log_in_works_as_for_opentofu(self) -> None:
        port, database = str(postgres().port), self.shared.database
        passwords = Path(self.enterContext(tempfile.TemporaryDirectory()), "passwords")
        passwords.touch(0o600)
        passwords.write_text(f"*:1:*:*:wrong\n127.0.0.1:{port}:*:{USER}:{PASSWORD}\n")
        place = {"PGHOST": "127.0.0.1", "PGPORT": port, "PGDATABASE": database}
        place |= {"PGUSER": USER, "PGSSLMODE": "disable"}
        url = self.shared.settings["conn_str"]
        self.joins().ok(*APPLY)
        for text, variables in [
            (None, {"PG_CONN_STR": f"{url}&search_path=a,+b&connect_timeout=9"}),
            (None, place | {"PGPASSWORD": PASSWORD}),
            ("postgres://", place | {"PGPASSFILE": str(passwords)}),
            (f"port = {port} password='{PASSWORD}'", place | {"PGPORT": "1", "PGPASSWORD": "no"}),
        ]:
            ours = self.joins(init=False, conn_str=text).setting(**variables)
            ours.ok("init")
            self.assertEqual((ours.word(), ours.by(TOFU).word()), ("one", "one"))

    def test_a_failure_is_explained_without_the_password(self) -> None:
        url = self.shared.settings["conn_str"]
        for text, words in [
            (url.replace(PASSWORD, f"{PASSWORD}x"), "password authentication failed"),
            (url.replace(PASSWORD, f"1/{PASSWORD}"), "percent-encode"),
            (url.replace("postgres:", "postgre:"), "postgres:// URL"),
            (url.replace("?", "x?"), "createdb"),
            (url.partition("?")[0], "sslmode=disable"),
            (url.replace("disable", "prefer"), "sslmode must be"),
            (f"{url}&sslpassword={PASSWORD}", "does not support sslpassword"),
            (f"{url}&ssl_mode=x", "ssl_mode"),
        ]:
            said = self.joins(init=False, conn_str=text).fails("init", saying=(words,))
            self.assertNotIn(PASSWORD, said)

    def test_each_sslmode_checks_what_it_promises(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        made = Authority(folder, client=USER)
        rules = "hostssl template1 all all cert\nhostssl all all all scram-sha-256\n"
        (folder / "rules").write_text(rules)
        files = {"ssl_cert_file": "server.crt", "ssl_key_file": "server.key"}
        files |= {"ssl_ca_file": "ca.crt", "hba_file": "rules"}
        paths = {setting: made.path(name) for setting, name in files.items()}
        url = self.enterContext(Postgres(ssl="on", **paths)).url().partition("?")[0]
        misnamed = url.replace("127.0.0.1", "localhost")
        by_certificate = url.replace(f":{PASSWORD}", "").removesuffix("postgres") + "template1"
        ca, stranger = (f"sslrootcert={made.path(it)}" for it in ("ca.crt", "stranger.crt"))
        identity = f"sslcert={made.path('client.crt')}&sslkey={made.path('client.key')}"
        for text, refusal in [
            (url, None),
            (f"{url}?sslmode=verify-full&{ca}&channel_binding=require", None),
            (f"{misnamed}?sslmode=verify-ca&{ca}", None),
            (f"{by_certificate}?{identity}", None),
            (by_certificate, "client certificate"),
            (f"{misnamed}?sslmode=verify-full&{ca}", "not valid for name"),
            (f"{url}?sslmode=verify-full", "UnknownIssuer"),
            (f"{url}?sslmode=verify-ca&{stranger}", "UnknownIssuer"),
            (f"{url}?sslmode=require&{stranger}", "UnknownIssuer"),
            (f"{url}?sslmode=require&{ca}.gone", "sslrootcert"),
        ]:
            with self.subTest(text):
                ours = self.joins(init=False, conn_str=text)
                if refusal:
                    ours.fails("init", saying=(refusal,))
                else:
                    ours.ok("init")
