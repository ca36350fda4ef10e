import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from faceaudit.lib.storage import read_bytes, write_bytes


class UnreadableFile(ContentFile):
    def chunks(self, chunk_size=None):
        yield b"partial"
        raise OSError("The source could not be read.")


def test_storage_save_with_existing_name_overwrites_only_on_success(settings):
    write_bytes("a/file", b"first")
    write_bytes("a/file", b"second")
    with pytest.raises(OSError, match="could not be read"):
        default_storage.save("a/file", UnreadableFile(b""))
    assert read_bytes("a/file") == b"second"
    assert [path.name for path in (settings.MEDIA_ROOT / "a").iterdir()] == ["file"]
