"""Check how a grant is ordered, for each way in which programs/ordering declares it."""

from .support import Project

RELEASED = "Released, since the program has not reached aws_iam_role_policy."


class Ordering(Project):
    def apply_case(self, case: str, **config: str) -> str:
        self.aws.latency["PutRolePolicy"] = 1
        self.configure({"case": case, **config})
        self.load("ordering")
        return self.up()

    def assert_ordered(self, output: str, first: str, then: str, settling: float = 0) -> None:
        (earlier,), (later,) = self.lab.calls(first), self.lab.calls(then)
        self.assertGreater(later.start, earlier.end + settling, output)
        self.assertIsNone(later.error)

    def assert_released(self, output: str, grants: int = 1) -> None:
        self.assertEqual(output.count(RELEASED), 1, output)
        self.assert_says(output, "Inferred order not kept", "aws_lambda_function.")
        self.assertEqual(len(self.lab.calls("PutRolePolicy")), grants)
