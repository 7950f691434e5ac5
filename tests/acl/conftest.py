import pytest

pytest.register_assert_rewrite("tests.acl.sites", "tests.acl.trial", "tests.acl.scenarios")
