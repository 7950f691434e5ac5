"""A throwaway authority, whose certificates are files."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from streamcluster_operator.certificates import issue, new_authority

LOOPBACK = ("127.0.0.1", "localhost")
LIFETIME = timedelta(days=1)


class Authority:
    def __init__(self, folder: Path, name: str = "ca") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self.pair = new_authority(name, datetime.now(UTC), LIFETIME)
        self.ca_file = folder / f"{name}.crt"
        self.ca_file.write_text(self.pair.certificate)

    def server(self, name: str = "server", hosts=LOOPBACK) -> tuple[Path, Path]:
        """The certificate's file and the key's."""
        pair = issue(self.pair, name, datetime.now(UTC), LIFETIME, hosts)
        files = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        for file, text in zip(files, pair, strict=True):
            file.write_text(text)
        return files

    def client(self, name: str) -> tuple[Path, Path]:
        return self.server(name, hosts=())
