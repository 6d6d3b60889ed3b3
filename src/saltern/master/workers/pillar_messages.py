"""What the master and its pillar workers say to each other."""

from msgspec import Struct

from saltern.messages.link import FetchPillar, RenderedPillar


class Order(Struct, tag=True):
    minion: str
    labels: dict[str, str]
    request: FetchPillar


class Report(Struct):
    pillar: RenderedPillar | None = None
    redacted: bytes = b""  # set if the pillar holds decrypted values
    problems: list[str] = []
    detail: str = ""
    has_top_file: dict[str, bool] = {}
    spent: bool = False  # users' Python has run in this worker, so it serves nobody else
