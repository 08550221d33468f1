"""Read one member of a zip, in bounded memory. Nothing is ever unpacked to disk."""

import zipfile
import zlib

from shards.errors import InputError
from shards.index import MAX_MEMBER_BYTES


def read_member(archive: zipfile.ZipFile, name: str, origin: object) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > MAX_MEMBER_BYTES:
        raise InputError(f"{origin} expands to {member.file_size:,} bytes; the limit is 256 MiB")
    # zipfile expands bzip2 and LZMA without any bound, whatever size the member claims.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{origin} is compressed in an unusual way. Unpack the zip first.")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{origin} is damaged ({error}). Download it again.") from None
    except RuntimeError:
        raise InputError(f"{origin} has a password. Unpack the zip first.") from None
