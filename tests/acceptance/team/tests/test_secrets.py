"""A backend's credentials and a passphrase reach no output, log or lock."""

from werkzeug import Response

from strict_aws.faults import Fault

from .backends import S3, Azure, Backend, Http, Pg
from .support import APPLY, SIMPLE, TRUEUP, Checkout, Team
from .test_sharing import ENCRYPTION

SECRET = "planted-credential"
KEYED = ENCRYPTION.replace("a passphrase", SECRET)


class Secrets(Team):
    def use(self, shared: Backend, **secrets: str) -> Checkout:
        shared.settings |= secrets
        ours = self.checkout(TRUEUP, shared.block(), KEYED, SIMPLE, init=False)
        ours = ours.setting(TF_LOG="trace")
        said = ours.ok("init", "-json") + ours.ok("plan", "-out=p") + ours.ok("apply", "-json", "p")
        with ours.held_at_gate() as running:
            said += ours.fails("plan", "-json", saying=("Error acquiring the state lock",))
        said += running.output + ours.ok("refresh") + ours.ok("destroy", "-auto-approve")
        self.assertNotIn(SECRET, said + ours.ok("show", "-json", "p") + ours.ok("show", "p"))
        return ours

    def expect_discreet_failures(self, ours: Checkout) -> None:
        for args in (("init",), ("init", "-json"), (*APPLY, "-json"), ("output",), ("plan",)):
            self.assertNotIn(SECRET, ours.fails(*args))

    def test_s3(self) -> None:
        s3 = S3(self, table=True)
        ours = self.use(s3, access_key="AKIAFAKE", secret_key=SECRET, token=SECRET)
        s3.aws.faults["GetObject"] = Fault(code="AccessDenied")
        self.expect_discreet_failures(ours)

    def test_pg(self) -> None:
        pg = Pg(self)
        pg.sql(f"CREATE ROLE discreet LOGIN SUPERUSER PASSWORD '{SECRET}'")
        place = pg.settings["conn_str"].split("@")[1]
        ours = self.use(pg, conn_str=f"postgres://discreet:{SECRET}@{place}")
        pg.sql("ALTER ROLE discreet NOLOGIN")
        self.expect_discreet_failures(ours)

    def test_azurerm(self) -> None:
        azure = Azure(self)
        token = f"{azure.container.sas()}&note={SECRET}"
        ours = self.use(azure, access_key="", sas_token=token)
        azure.container.call("DELETE", "", "restype=container")
        self.expect_discreet_failures(ours)

    def test_http(self) -> None:
        http = Http(self)
        ours = self.use(http, username="me", password=SECRET)
        self.assertFalse(any(SECRET.encode() in it.get_data() for it in http.server.requests))
        http.server.intercept = lambda _: Response(f"wrong password {SECRET}", 401)
        self.expect_discreet_failures(ours)
