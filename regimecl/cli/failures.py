"""Limits of the machine, which any line of any command may meet, as errors that name a fix."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from regimecl.errors import SettingsError

_OUT_OF_MEMORY = (
    "there is not enough memory for this; give fewer assets, methods or horizons, or lower the sizes in the settings"
)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise SettingsError(_OUT_OF_MEMORY) from None
    except RuntimeError as error:
        if "DefaultCPUAllocator" not in str(error):  # torch has no class for it
            raise
        raise SettingsError(_OUT_OF_MEMORY) from None
    except UnicodeEncodeError as error:
        if error.encoding != sys.getfilesystemencoding() or error.encoding == "utf-8":
            raise
        raise SettingsError(
            f"this system's encoding, {error.encoding}, cannot spell {error.object[:200]!r}; "
            "set the environment variable PYTHONUTF8=1"
        ) from None
