"""Credentials, agents and host keys."""

from servers.openssh import PASSWORD, USER, Agent, Key, Sshd
from team.tests.support import APPLY, TRUEUP

from .support import BOTH, SshTest, connection, inline, resource

COMMAND = inline("true")
# A failed login is tried again until the timeout, which must leave time for one whole attempt.
BRIEFLY = "3s"


class Credentials(SshTest):
    def test_keys_of_each_type_and_format(self) -> None:
        server = self.server()
        formats = ("RFC4716", "PEM", "PKCS8")
        keys = [self.key("k", "-t", "rsa", "-b", "2048", "-m", it) for it in formats]
        keys += [self.key("k", "-t", "ecdsa", "-m", it) for it in formats]
        keys += [self.key("k", "-t", "ecdsa", "-b", bits) for bits in ("384", "521")]
        keys += [self.key("k", "-t", "rsa", "-b", "1024"), server.key]
        server.authorize(*keys)
        texts = [*(key.private for key in keys), "\n" + server.key.private.replace("\n", "\r\n")]
        for engine in BOTH:
            self.expect_logins(engine, *(connection(server, private_key=it) for it in texts))

    def test_a_certificate(self) -> None:
        authority, keys = self.key("ca"), [self.key("k"), self.key("k", "-t", "rsa", "-b", "2048")]
        server = self.server(f"TrustedUserCAKeys {authority.path}.pub")
        signed = [(it.private, authority.certify(it, "-n", USER).read_text()) for it in keys]
        blocks = [connection(server, private_key=key, certificate=it) for key, it in signed]
        for engine in BOTH:
            self.expect_logins(engine, *blocks)

    def test_a_password_alone_after_a_wrong_key_and_as_a_second_factor(self) -> None:
        server, strict = self.server(), self.server("AuthenticationMethods password,publickey")
        for engine in BOTH:
            output = self.expect_logins(
                engine,
                connection(server, password=PASSWORD, private_key=None),
                connection(server, password=PASSWORD, private_key=strict.key.private),
                connection(strict, password=PASSWORD),
            )
            self.assertNotIn(PASSWORD, output)

    def test_wrong_credentials_are_explained_and_never_shown(self) -> None:
        server, other, locked = self.server(), self.key("k"), self.key("k", "-N", "passphrase")
        cases = {
            "authentication failed": {"private_key": None, "password": "hunter2"},
            "protected by a passphrase": {"private_key": locked.private},
            "private key cannot be read": {"private_key": "hunter2"},
            "not an OpenSSH certificate": {"certificate": server.key.public},
            "not for this private key": {"certificate": other.certify(other).read_text()},
            "host key cannot be read": {"host_key": "hunter2"},
            "SSH_AUTH_SOCK is not set": {"agent": True},
        }
        bodies = {k: connection(server, timeout=BRIEFLY, **v) + COMMAND for k, v in cases.items()}
        output = self.expect_failures(TRUEUP, bodies)
        self.assertNotIn("hunter2", output)
        self.assertNotIn(locked.private.splitlines()[2], output)


class Agents(SshTest):
    def test_an_agent_logs_in_and_is_forwarded_unless_it_is_switched_off(self) -> None:
        authority, certified = self.key("ca"), self.key("certified", "-t", "rsa", "-b", "2048")
        authority.certify(certified, "-n", USER)
        server, other = self.server(), self.server(f"TrustedUserCAKeys {authority.path}.pub")
        agent = self.enterContext(Agent(certified, server.key))
        for engine in BOTH:
            project = self.project(
                engine,
                resource(connection(server, private_key=None), inline("ssh-add -l")),
                resource(connection(other, private_key=None), COMMAND, name="by_certificate"),
                resource(connection(server, agent=False), inline("! ssh-add -l"), name="off"),
            )
            output = project.setting(SSH_AUTH_SOCK=str(agent.socket)).ok(*APPLY)
            self.assertIn("user (ED25519)", output)

    def test_the_agent_is_tried_after_a_rejected_key(self) -> None:
        server = self.server()
        socket = str(self.enterContext(Agent(server.key)).socket)
        block = connection(server, private_key=self.key("rejected").private)
        self.expect_logins(TRUEUP, block, SSH_AUTH_SOCK=socket)

    def test_agent_identity_is_offered_first(self) -> None:
        server, wanted = self.server("MaxAuthTries 2"), self.key("the-wanted-one")
        server.authorize(wanted)
        agent = self.enterContext(Agent(*(self.key(f"other{n}") for n in range(3)), wanted))
        socket = str(agent.socket)
        names = ("the-wanted-one", "wanted-one", str(wanted.path), f"{wanted.path}.pub")
        blocks = [connection(server, private_key=None, agent_identity=it) for it in names]
        for engine in BOTH:
            self.expect_logins(engine, *blocks, SSH_AUTH_SOCK=socket)
        body = connection(server, private_key=None, timeout=BRIEFLY) + COMMAND
        self.expect_failures(TRUEUP, {"Too many authentication": body}, SSH_AUTH_SOCK=socket)
        gone = f"{socket}-gone"
        self.expect_failures(TRUEUP, {"agent cannot be reached": body}, SSH_AUTH_SOCK=gone)


class HostKeys(SshTest):
    def certified_server(self, authority: Key, *options: str) -> Sshd:
        key = self.key("host", "-t", "ecdsa")
        certificate = authority.certify(key, *options)
        return self.server(f"HostKey {key.path}", f"HostCertificate {certificate}")

    def test_a_servers_own_key_or_its_authoritys(self) -> None:
        authority, plain = self.key("ca"), self.server()
        signed = self.certified_server(authority, "-h", "-n", "127.0.0.1")
        for engine in BOTH:
            self.expect_logins(
                engine,
                connection(plain, host_key=plain.host_key.public),
                connection(signed, host_key=authority.public),
            )

    def test_any_of_a_servers_keys_may_be_the_expected_one(self) -> None:
        rsa = self.key("host", "-t", "rsa", "-b", "2048")
        several = self.server(f"HostKey {rsa.path}")
        signed = self.certified_server(self.key("ca"), "-h")
        self.expect_logins(
            TRUEUP,
            connection(several, host_key=rsa.public),
            connection(several, host_key=several.host_key.public),
            connection(signed, host_key=signed.host_key.public),
        )

    def test_another_server_is_sent_no_credentials(self) -> None:
        authority = self.key("ca")
        servers = {
            "host key mismatch: the server has ssh-ed25519 SHA256:": self.server(),
            "host key mismatch: the server has ecdsa": self.certified_server(self.key("ca"), "-h"),
            "for another host name": self.certified_server(authority, "-h", "-n", "other.test"),
            "has expired": self.certified_server(authority, "-h", "-V", "20200101:20200102"),
        }
        settings = {"host_key": authority.public, "password": PASSWORD, "timeout": BRIEFLY}
        bodies = {k: connection(it, **settings) + COMMAND for k, it in servers.items()}
        self.expect_failures(TRUEUP, bodies)
        self.assertEqual([words for words, it in servers.items() if USER in it.log], [])

    def test_servers_that_allow_only_fips_old_or_post_quantum_algorithms(self) -> None:
        rsa = self.key("host", "-t", "rsa", "-b", "2048")
        fips = self.server("KexAlgorithms ecdh-sha2-nistp384", "Ciphers aes128-gcm@openssh.com")
        old = self.server(
            *("KexAlgorithms diffie-hellman-group14-sha1", "Ciphers aes128-ctr", "MACs hmac-sha1"),
            *(f"HostKey {rsa.path}", "HostKeyAlgorithms ssh-rsa"),
        )
        new = self.server("KexAlgorithms mlkem768x25519-sha256")
        for engine in BOTH:
            self.expect_logins(engine, connection(fips), connection(old), connection(new))
