"""Where the files of a request are kept while it is served."""

from io import BytesIO
from typing import IO, Any

from flask import Request


class InMemoryRequest(Request):
    """Keeps uploaded files in memory, where every route reads them to anyway. `guards` limits their total size.

    Werkzeug would hold a temporary file open for each one above 500 KB, and macOS allows 256 open files.
    """

    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        return BytesIO()
