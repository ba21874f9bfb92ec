"""Small plans and runners."""

from steadyhand.harness.plan import Plan

# The gate, as a shell script would keep to it.
GATE = (
    'touch "$STEADYHAND_GATE/ready"; '
    'until [ -e "$STEADYHAND_GATE/go" ]; do [ -d "$STEADYHAND_GATE" ] || exit; sleep 0.01; done'
)
NAMES = ("walrus", "zebra")


def plan_of(*runners, **more):
    runners = runners or ({"kind": "manual"},)
    policies = [
        {"name": name, "checkpoint": f"{name}-weights", "runner": runners[index % len(runners)]}
        for index, name in enumerate(NAMES)
    ]
    return Plan.model_validate(
        {"task": "Stack", "success": "It stands", "policies": policies} | more
    )


def command(text, **more):
    return {"kind": "command", "command": text, **more}
