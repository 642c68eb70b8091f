"""A consumer waits for a grant that is declared late, but not for one that never comes."""

from .ordering import Ordering


class Cases(Ordering):
    def test_a_grant_inside_a_callback_on_the_name_releases_the_function(self) -> None:
        self.assert_released(self.apply_case("inside name"))

    def test_a_grant_inside_a_callback_on_the_mapped_queue_goes_before_the_mapping(self) -> None:
        output = self.apply_case("inside the mapped queue")
        self.assert_says(output, "aws_iam_role_policy.a: Announced during apply")
        self.assert_ordered(output, "PutRolePolicy", "CreateEventSourceMapping", settling=2)
