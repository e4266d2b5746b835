from django.db import connection

from registry.transfer.backup.installation import back_up

TRANSIENT = {
    "django_session",
    "web_submission",
    "transfer_upload",
    "transfer_uploadbatch",
    "transfer_uploadfile",
    "transfer_uploadoutcome",
}


def test_a_backup_has_every_table_but_the_transient_ones(world, tmp_path):
    tables = set(connection.introspection.django_table_names(only_existing=True))
    assert tables - back_up(tmp_path / "backup").keys() == TRANSIENT
