"""The plan lists its inferred edges, and -rules=off removes them from the plan and the apply."""

import re

from harness import Lab, expect

NO_CONTROL = "only trueup has rules"
ENDS = ("aws_iam_role_policy.read", "aws_lambda_function.worker")
# The heading, and what follows it up to the plan's summary or the next resource's diff.
ORDER = re.compile(r"^ *Order\b(.*?)(?=^Plan:|^ *# \S+ will be|\Z)", re.M | re.S)


def check(lab: Lab) -> str:
    order = ORDER.search(lab.succeed("plan").output)
    expect(order, 'the plan has no heading "Order"')
    missing = [address for address in ENDS if address not in order[1]]
    expect(not missing, f'"Order" does not mention {" or ".join(missing)}')

    without = lab.succeed("plan", "-rules=off").output
    expect("3 to add" in without, "with -rules=off the plan does not add three resources")
    expect(not ORDER.search(without), 'with -rules=off the plan still has the heading "Order"')

    lab.aws.latency["PutRolePolicy"] = 8  # ample for a function that does not wait to start
    lab.apply("-rules=off")
    grant, function = lab.calls("PutRolePolicy")[0], lab.calls("CreateFunction")[0]
    expect(function.start < grant.end, "with -rules=off the function still waited for the policy")
    return "the edge is listed, and with -rules=off it is neither listed nor followed"
