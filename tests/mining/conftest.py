from tests.mining.fixtures import calls, plan_for, preselected  # noqa: F401
