"""The ways of declaring a grant that test_ordering.py leaves out."""

from .ordering import RELEASED, Ordering


class Cases(Ordering):
    def test_a_grant_after_a_timer_goes_first(self) -> None:
        output = self.apply_case("timer")
        self.assert_ordered(output, "PutRolePolicy", "CreateFunction", settling=2)

    def test_a_grant_that_names_the_function_follows_it_without_a_wait(self) -> None:
        output = self.apply_case("names the function")
        self.assert_ordered(output, "CreateFunction", "PutRolePolicy")
        self.assertNotIn(RELEASED, output)

    def test_a_grant_inside_a_callback_on_an_existing_function_releases_it(self) -> None:
        self.apply_case("no grant")
        self.assert_released(self.apply_case("inside arn", description="changed"))

    def test_a_grant_behind_a_plain_promise_releases_the_function(self) -> None:
        self.assert_released(self.apply_case("promise"))

    def test_a_grant_that_only_the_preview_has_releases_the_function(self) -> None:
        output = self.apply_case("preview only")
        self.assert_released(output, grants=0)
        self.assert_says(output, "Planned change not made", "aws_iam_role_policy.a")

    def test_of_two_functions_whose_grants_wait_for_each_other_one_is_released(self) -> None:
        self.assert_released(self.apply_case("each other"), grants=2)

    def test_a_grant_inside_a_callback_on_another_queue_is_announced(self) -> None:
        output = self.apply_case("inside another queue")
        self.assert_says(output, "aws_iam_role_policy.a: Announced during apply", "4 added")
