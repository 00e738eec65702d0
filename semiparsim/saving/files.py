"""Write a file so that a failure leaves the earlier one as it was."""

import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from statsmodels.iolib.openfile import get_file_obj


def write_whole(target: Any, content: bytes) -> None:
    """Write to a path by renaming a finished copy over it, or straight to a file object, pipe or device."""
    if not isinstance(target, str | os.PathLike) or (os.path.exists(target) and not os.path.isfile(target)):
        with get_file_obj(target, "wb") as file:
            file.write(content)
        return
    path = Path(target).resolve()  # a symbolic link stays one
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                path.open("ab").close()  # renaming alone would overwrite a read-only file
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename = os.fspath(target)
        raise
    finally:
        draft.unlink(missing_ok=True)
