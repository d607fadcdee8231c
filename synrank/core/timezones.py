"""Time zone names: IANA names such as Asia/Shanghai, and fixed offsets such as +08:00."""

import functools
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_OFFSET_PATTERN = re.compile(r"(?:UTC|GMT)?([-+])([01]?[0-9])(?::?([0-5][0-9]))?", re.IGNORECASE)


@functools.lru_cache(maxsize=256)
def parse_timezone(name: str) -> tzinfo:
    """Return the time zone called `name`, or raise ValueError."""
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if match := _OFFSET_PATTERN.fullmatch(name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"timezone {name[:60]!r} is unknown. Use a name such as Asia/Shanghai, or +08:00") from error


def get_local_timezone_name() -> str:
    """Return the IANA name of this machine's time zone, or its current offset if it has no name."""
    import tzlocal

    try:
        name = str(tzlocal.reload_localzone())
        parse_timezone(name)
    except KeyError, ValueError, OSError:
        return f"{datetime.now().astimezone():%:z}"
    return name
