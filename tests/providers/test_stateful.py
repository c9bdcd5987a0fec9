from tfknot.providers.catalog import schema_of
from tfknot.providers.stateful import CONTENTS, data_held_by


def test_each_type_exists_in_its_provider():
    assert [kind for kind in CONTENTS if not schema_of(kind)] == []


def test_users_add_their_own_types():
    assert data_held_by("aws_sqs_queue") == "its messages"
    assert data_held_by("aws_iam_role") is None
    assert data_held_by("postgresql_database", ["postgresql_d*"]) == "its data"
